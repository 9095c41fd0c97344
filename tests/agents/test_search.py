"""The agent's choice of tests with the engine's conclusion, on simulated fabrics."""

from random import Random

import pytest

from benchmarks import culprits
from benchmarks.simulated_fabric import Fabric, Fault, is_exact, searched, wrongly_named
from evidence.judging.diagnosis.outcomes import Test
from evidence.judging.diagnosis.results import Kind, Outcome

SLOW, FAILS, HANGS = Fault(0.6), Fault(outcome=Outcome.FAILED), Fault(outcome=Outcome.HUNG)


def fabric(size, rack_size, faults=(), seed=0, **more):
    bad = {f"n{number:04}": fault for number, fault in dict(faults).items()}
    return Fabric(Random(seed), size, rack_size, bad_nodes=bad, **more)


@pytest.mark.parametrize(("size", "count"), [(16, 60), (64, 40), (256, 40), (1024, 4)])
def test_it_names_exactly_the_culprits_in_19_cases_of_20(size, count):
    cases = list(culprits.cases(size, culprits.nodes_or_uplink, count))

    assert sum(is_exact(*case) for case in cases) >= 0.95 * count
    assert not any(wrongly_named(*case) for case in cases)
    assert size != 256 or max(len(found.tests) for _, found in cases) <= 80
    for turn in (turn for _, found in cases for turn in found.turns):
        assert len({node for group in turn for node in group}) == sum(map(len, turn))


@pytest.mark.parametrize(
    "made",
    [
        pytest.param(fabric(3, 3, {1: SLOW}), id="three nodes"),
        pytest.param(fabric(4, 2, {0: HANGS}), id="four nodes"),
        pytest.param(fabric(5, 5, {0: FAILS, 3: FAILS}), id="no good node at first"),
        pytest.param(fabric(2, 2, {1: FAILS}), id="two nodes, one of which fails alone"),
        pytest.param(fabric(17, 8, {16: SLOW}), id="a rack of one node"),
        pytest.param(fabric(16, 1, {5: SLOW}), id="racks of one node only"),
        pytest.param(fabric(64, 16, {20: SLOW}, names_racks=False), id="no racks in the plan"),
        pytest.param(fabric(64, 8, {8: Fault(0.4), 9: Fault(0.9)}), id="one hides its neighbour"),
        pytest.param(fabric(32, 4, dict.fromkeys(range(0, 32, 4), FAILS)), id="every rack fails"),
        pytest.param(fabric(32, 4, dict.fromkeys(range(0, 32, 4), SLOW)), id="every rack is slow"),
        pytest.param(fabric(64, 8, {9: SLOW}, bad_uplinks={"r001": SLOW}), id="node and uplink"),
        pytest.param(fabric(24, 8, bad_uplinks={"r002": HANGS}), id="an uplink of three"),
    ],
)
def test_it_finds_what_was_planted(made):
    assert is_exact(made, searched(made, most_tests=100))


def test_of_two_racks_it_blames_the_path_between_them():
    (path,) = searched(fabric(16, 8, bad_uplinks={"r001": SLOW})).culprits

    assert (path.kind, [len(side) for side in path.sides]) == (Kind.PATH, [8, 8])


def test_a_rack_none_of_whose_nodes_does_well_is_not_blamed_node_by_node():
    found = searched(fabric(32, 4, dict.fromkeys(range(4), SLOW)))

    assert (found.culprits, found.is_cut_short) == ([], False)


def test_a_fault_that_does_not_come_back_blames_nobody():
    for seed in range(20):
        healthy = fabric(64, 8, seed=seed)
        found = searched(healthy, origin=Test(frozenset(healthy.nodes), Outcome.HUNG))

        assert (found.culprits, found.is_cut_short) == ([], False)


def test_a_fault_that_comes_and_goes_never_falls_on_another_node():
    made = [fabric(32, 8, {11: Fault(0.6, shows=0.5)}, seed=seed) for seed in range(30)]
    named = [found.nodes for found in map(searched, made) if found]

    assert all(nodes <= {"n0011"} for nodes in named)
    assert named.count({"n0011"}) > len(named) / 2


def test_a_node_that_is_down_is_not_blamed_and_hides_no_other():
    made = fabric(32, 8, {2: SLOW}, down=frozenset(["n0001"]))

    found = searched(made, origin=Test(frozenset(made.nodes), Outcome.FAILED))

    assert found.nodes == {"n0002"}


def test_it_gives_up_on_a_command_that_works_nowhere():
    found = searched(fabric(256, 16, dict.fromkeys(range(256), FAILS)))

    assert (found.culprits, len(found.tests)) == ([], 28)


def test_it_stops_at_its_limit():
    found = searched(fabric(64, 8, {3: SLOW}), most_tests=10)

    assert (len(found.tests), found.is_cut_short, found.culprits) == (10, True, [])
