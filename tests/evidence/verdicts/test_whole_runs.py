"""What may be done to a run's files, and what may not, without changing its verdict."""

import bz2
import gzip
import lzma
import random

import pytest

from tests.evidence.formats.saving import tarred, zipped
from tests.evidence.whole_runs import (
    DATED,
    MEASURED,
    NAMING_THEIR_HOST,
    NODES,
    RULES,
    healthy_runs,
    verdicts,
)

SEEDS = range(4)


def saved_again(text, chance):
    text = chance.choice([text, text.replace("\n", "\r\n")])
    content = text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    packers = [bytes, gzip.compress, bz2.compress, lzma.compress, lambda one: zipped({"out": one})]
    return chance.choice(packers)(content)


def other_node(node):
    return NODES[1 - NODES.index(node)]


def only(name, verdict):
    return dict.fromkeys(RULES, "pass") | {name: verdict}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", DATED)
def test_a_result_of_another_day_supplies_no_pass(bench, name, seed):
    runs = healthy_runs(chance := random.Random(seed))
    run = chance.choice(runs)
    run.days_off = chance.choice([-365, -30, -1, 1, 7])
    run.write(name)

    assert verdicts(bench, runs) == only(name, "insufficient")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", NAMING_THEIR_HOST)
def test_a_result_that_names_another_node_supplies_no_pass(bench, name, seed):
    runs = healthy_runs(chance := random.Random(seed))
    run = chance.choice(runs)
    run.says_node = chance.choice(["{}", "{}.cluster.example"]).format(other_node(run.node))
    run.write(name)

    assert verdicts(bench, runs) == only(name, "insufficient")


@pytest.mark.parametrize("name", RULES)
def test_a_result_in_another_nodes_folder_supplies_no_pass(bench, name):
    runs = healthy_runs(random.Random(name))
    runs[0].files[f"logs/{other_node(runs[0].node)}/{name}"] = runs[0].files.pop(name)

    assert verdicts(bench, runs) == only(name, "insufficient")


def test_a_pods_name_contradicts_nothing(bench):
    runs = healthy_runs(random.Random(0))
    for number, run in enumerate(runs):
        run.says_node = f"trainer-worker-{number}"
        run.write(*NAMING_THEIR_HOST)

    assert set(verdicts(bench, runs).values()) == {"pass"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", MEASURED)
def test_a_result_copied_into_another_run_supplies_no_pass(bench, name, seed):
    runs = healthy_runs(chance := random.Random(f"{name}{seed}"))
    original, other = chance.sample(runs, 2)
    del other.files[name]
    other.files["copy"] = saved_again(original.files[name], chance)

    assert verdicts(bench, runs)[name] == "insufficient"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", RULES)
def test_cutting_or_leaving_out_a_file_that_the_agent_closed_supplies_no_pass(bench, name, seed):
    runs = healthy_runs(chance := random.Random(f"{name}{seed}"))
    run = chance.choice(runs)
    run.faulty = name
    run.write(name).close_as_an_agent()
    text = run.files.pop(name)
    at_any_byte = chance.randrange(len(text))
    if seed:
        run.files[name] = text[: at_any_byte if seed == 1 else text.rfind("\n", 0, at_any_byte) + 1]

    assert set(verdicts(bench, runs).values()) <= {"insufficient", "fail"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("faulty", [None, *RULES])
def test_how_files_are_saved_named_and_packed_changes_no_verdict(bench, faulty, seed):
    runs = healthy_runs(chance := random.Random(f"{faulty}{seed}"))
    if faulty:
        run = chance.choice(runs)
        run.faulty = faulty
        run.write(faulty)
    for run in runs:
        # Random names also put the files in another order. One file is there twice.
        texts = [*run.files.values(), chance.choice([*run.files.values()])]
        endings = ("", ".txt", " (1).log", ".CSV")
        names = [f"{chance.getrandbits(32):x}{chance.choice(endings)}" for _ in texts]
        files = {name: saved_again(text, chance) for name, text in zip(names, texts, strict=True)}
        run.files = chance.choice(
            [files, {"all.zip": zipped(files)}, {"all": tarred(files, "w:xz")}]
        )

    expected = only(faulty, "fail") if faulty else dict.fromkeys(RULES, "pass")
    assert verdicts(bench, runs) == expected
