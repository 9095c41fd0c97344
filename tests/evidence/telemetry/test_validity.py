import pytest

from benchmarks.simulated_node import Node
from tests.evidence.bench import listing, table, uuid


@pytest.fixture
def judge(bench):
    def judge(node, metric, minutes=20, **rule):
        bench.system("n1", 8)
        bench.stage(warm_up="1 min")
        bench.require(f"validity.{metric}", **rule)
        bench.run(node.files(), minutes=minutes)
        return bench.outcome()

    return judge


def healthy(fault=None):
    node = Node(1, None, seconds=1200, interval=2)
    node.use[:], node.noise = 99, 0.002
    node.heat[:] = 40 + 30 * (node.t / 300).clip(0, 1)
    if fault:
        getattr(node, f"_{fault}")()
    return node


@pytest.mark.parametrize(
    ("metric", "rule", "outcome"),
    [
        ("concurrent_load", {"at_least": "99 %"}, "pass"),
        ("plateau", {"each": "gpu", "at_least": "14 min"}, "pass"),
        ("plateau", {"each": "gpu", "at_least": "17 min"}, "fail"),
        ("start_temperature", {"each": "gpu", "at_most": "45 °C"}, "pass"),
        ("temperature_rise", {"each": "gpu", "at_most": "10 °C"}, "fail"),
        ("memory_tested", {"each": "gpu", "equals": "90 %"}, "pass"),
    ],
)
def test_figures_of_a_healthy_run(judge, metric, rule, outcome):
    assert judge(healthy(), metric, **rule) == outcome


def test_cards_that_take_turns_were_not_loaded_together(judge):
    node = healthy()
    node.use[0, :300], node.use[1, 300:] = 0, 0

    assert judge(node, "concurrent_load", at_least="1 %") == "fail"


@pytest.mark.parametrize("spoil", ["sawtooth", "idle"])
def test_neither_a_sawtooth_nor_an_idle_card_has_a_plateau(judge, spoil):
    node = healthy("sawtooth" if spoil == "sawtooth" else None)
    node.use[2] *= spoil != "idle"

    assert judge(node, "plateau", each="gpu", at_least="5 min") == "fail"


def test_a_link_that_slows_at_idle_is_no_fault(judge):
    node = healthy()
    node.use[:, 200:260] = 0

    assert judge(node, "pcie_generation", each="gpu", at_least=5) == "pass"


def test_telemetry_that_ends_early_shows_nothing(judge):
    outcome = judge(healthy(), "pcie_width", minutes=30, each="gpu", at_least=16)

    assert outcome == "insufficient: unavailable"


def test_a_derived_figure_cannot_be_uploaded(bench):
    bench.require("validity.concurrent_load", at_least="99 %")
    bench.run(table("validity.concurrent_load", [100], "%"))

    assert bench.outcome() == "insufficient: no_data"


@pytest.mark.parametrize(
    ("found", "outcome"),
    [
        (
            table(
                "gpu.uuid", [uuid(1), uuid(2)], gpu=[0, 1], bus_id=["0000:18:00.0", "0000:2a:00.0"]
            ),
            "pass",
        ),
        (
            table(
                "gpu.uuid", [uuid(2), uuid(1)], gpu=[0, 1], bus_id=["0000:18:00.0", "0000:2a:00.0"]
            ),
            "fail",
        ),
        (listing(1, 2), "insufficient: unavailable"),
    ],
)
def test_the_slot_map(bench, found, outcome):
    planned = zip(("00000000:18:00.0", "2A:00.0"), (uuid(1), uuid(2)), strict=True)
    bench.plan["system"]["slots"] = [
        {"node": "n1", "bus_id": bus, "uuid": own} for bus, own in planned
    ]
    bench.require("validity.slot_matches", each="gpu", equals="true")
    bench.run(found)

    assert bench.outcome() == outcome
