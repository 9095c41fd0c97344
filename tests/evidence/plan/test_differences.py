import copy
import random
from functools import reduce
from operator import getitem

import pytest
from pydantic import ValidationError

from evidence.documents.model import document_from
from evidence.documents.tree import load_tree
from evidence.errors import InvalidDocument
from evidence.metrics import METRICS
from evidence.plan.advice import before_signing
from evidence.plan.differences import differences
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Artifact, Pattern, Plan, Stage
from evidence.plan.system import System

FULL = """
title: Two servers
description: Words
time_box: 40 h
retention: 7 years
room: {Inlet air: 18 to 27, nodes: two}
certificate:
  order_number: PO-7
  contract_number: K-2
  acceptance_words: The buyer takes them.
  warranty_start: 2027-03-01
  payment_milestone: 40 %
signing: {customer: [a@b.example, c@b.example], supplier: s@t.example, keys: required}
system:
  {nodes: "n[1-4]", gpus_per_node: 8, description: D, boundary: B, cooling: C,
   slots: [{node: n1, bus_id: "0000:18:00.0", uuid: U1, serial: S1}, {node: n2, bus_id: "18:00.0"}],
   cables: "node,port,switch,switch port\\nn1,mlx5_0,leaf-1,7\\n",
   partitions: {a: "n[1-2]"}, racks: {r: [n1, n2]}, tested: {gpu.model: H100}}
stages:
  load:
    {purpose: P, command: burn 60, repeats: 3, reruns: 1, warm_up: 5 min, duration: 30 min,
     takes: 35 min, cool_down: 2 min, frozen: {precision: bf16}, substitutions: {precision: [fp16]},
     ok_exit_codes: [0, 124], per: gpu, start: cold, profiled: false, disruptive: true,
     whole_logs: true, sampling: By lot, nodes: "n[1-3]", gpus_per_node: 4, layer: component}
  pairs: {pairs: {n1: [n2, n3]}}
  spare: {whole_cluster: true, window: 72 h}
requirements:
  - {id: L-1, title: Bandwidth of every pair, stage: [load, pairs], metric: p2p.bandwidth,
     each: gpu_pair, at_least: 350 GB/s, warn: {at_least: 380 GB/s}, source: specification,
     source_note: Clause 4, method: M, setup: {type: bf16}, notes: {Owner: Ana}, substitute: other,
     artifact: log, max_gap: 60 s, where: {size: [1, 2]}, by: [size]}
  - {id: X-1, stage: load, metric: kernel.xid, except: {value: [13, 31]}, statistic: count,
     at_most: 0, source: specification}
  - {id: D-1, stage: load, metric: driver.version, version_at_least: "535.104", same: nodes,
     version_below: "600.1", none_of: ["550.54", "551.1"], source: specification}
  - {id: M-1, stage: load, metric: gpu.model, one_of: [H100, H200], source: specification,
     owner: customer}
  - {id: M-2, stage: load, metric: diag.status, equals: pass, source: specification}
  - {id: S-1, stage: load, metric: burn.rate, each: gpu, above: 90 %, below: 150 %, across: min,
     relative_to: peers, spread: {between: gpus, at_most: 3 %}, source: specification}
  - {id: J-1, stage: load, metric: job.state, statistic: share, matching: [COMPLETED],
     informational: true}
artifacts:
  - {id: log, title: Log, stage: load, owner: supplier, format: kernel-log, files: "dmesg*",
     due: 2027-03-01, inspect_from: 2027-02-01, restricted: false}
analyses: [{kind: cost, stage: load, currency: USD, per_gpu_hour: 2.5}]
patterns:
  - {metric: own, pattern: 'a1 (?P<value>\\d+)', unit: s, event: false, files: [a], stage: load}
  - {metric: own, pattern: 'b1 (?P<value>\\d+)'}
references: {table: {a: 5 W, metric: 6 W}}
tranches: []
schedules: [{id: daily, stage: load, every: 1 d}]
"""
OLD = document_from(Plan, load_tree(FULL).root)


def changed(place, value):
    document = node = OLD.as_written()
    *way, last = place.split("/")
    for key in way:
        node = (
            next(one for one in node if one["id"] == key) if isinstance(node, list) else node[key]
        )
    if isinstance(node, list):
        node[:] = [one for one in node if one["id"] != last]
    elif value is None:
        del node[last]
    else:
        node[last] = value
    return document_from(Plan, document)


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("requirements/L-1/at_least", "300 GB/s", "L-1 Bandwidth of every pair: 350 → 300 GB/s"),
        ("requirements/L-1/at_least", "2400 Gb/s", ": 350 GB/s → 2400 Gb/s"),
        ("requirements/L-1/warn", None, "warn unless at least 380 GB/s → not stated"),
        ("requirements/L-1/stage", ["load"], "stage Load, Pairs → Load"),
        ("requirements/L-1/max_gap", "2 min", "longest hole in the readings 60 s → 2 min"),
        ("requirements/X-1/except", {"value": [13, 31, 79]}, "value 13, 31 → 13, 31, 79"),
        ("requirements/X-1/at_most", "3", "X-1 Xid: 0 → 3"),
        ("requirements/M-1/one_of", ["H100", "H200", "A100"], "H200 → H100, H200, A100"),
        ("requirements/D-1/none_of", ["550.54"], "none of 550.54, 551.1 → 550.54"),
        ("requirements/D-1/version_at_least", "535.54", "oldest version 535.104 → 535.54"),
        ("requirements/D-1/same", None, "the same on all nodes → not stated"),
        ("requirements/S-1/below", None, "below 150 % → not stated"),
        ("requirements/S-1/spread/at_most", "5 %", "3 % between gpus → 5 % between gpus"),
        ("stages/load/repeats", 2, "Stage Load: repeats 3 → 2"),
        ("stages/load/duration", "10 min", "shortest valid run 30 → 10 min"),
        ("stages/spare/window", "24 h", "burn-in window 72 → 24 h"),
        ("stages/spare/window", None, "burn-in window 72 h → not stated"),
        ("stages/load/nodes", "n[1-2]", "nodes n[1-3] → n[1-2]"),
        ("stages/load/ok_exit_codes", [0, 1, 124], "0, 124 → 0, 1, 124"),
        ("stages/pairs/pairs", {"n1": ["n2"]}, "pairs n1 n2, n3 → n2"),
        ("system/nodes", "n[1-3]", "System: nodes n[1-4] → n[1-3]"),
        ("signing/keys", "optional", "signing keys required → optional"),
        ("requirements/M-2", None, "removed (“Diagnostic result” on each node"),
    ],
)
def test_a_loosening_is_called_so_and_its_reverse_is_not(place, value, words):
    new = changed(place, value)

    (change,), (reverse,) = differences(OLD, new), differences(new, OLD)

    assert words in str(change)
    assert change.effect == "Loosened"
    assert reverse.effect != "Loosened"


@pytest.mark.parametrize(
    ("rule", "effects"),
    [
        ({"informational": True}, {"Loosened", ""}),
        ({"below": "0.5", "source": "specification"}, {"Loosened"}),
        ({"equals": "0", "source": "specification"}, {""}),
        ({"at_most": "0", "source": "specification", "each": "gpu"}, {"Judged differently"}),
        ({"at_most": "0", "source": "signed_baseline", "notes": {"a": "b"}}, {""}),
    ],
)
def test_a_rule_that_is_put_another_way_is_compared_by_what_passes(rule, effects):
    def plan(own):
        frame = {"id": "N", "stage": "load", "metric": "kernel.xid", "statistic": "count"}
        return changed("requirements", [*OLD.as_json()["requirements"], frame | own])

    changes = differences(plan({"at_most": "0", "source": "specification"}), plan(rule))

    assert {change.effect for change in changes} == effects


def test_a_node_that_moves_to_a_later_tranche_is_told_of():
    def plan(first, second):
        tranches = [{"name": "Rack A", "nodes": first}, {"name": "Rack B", "nodes": second}]
        return document_from(Plan, OLD.as_written() | {"schedules": [], "tranches": tranches})

    changes = differences(plan("n[1-2]", "n[3-4]"), plan("n1", "n[2-4]"))

    assert list(map(str, changes)) == ["Tranches: n2 moves from Rack A to Rack B"]


def test_the_sample_has_every_key():
    document = OLD.as_json()
    for schema, items in (
        (Plan, [document]),
        (System, [document["system"]]),
        (Stage, document["stages"].values()),
        (Requirement, document["requirements"]),
        (Artifact, document["artifacts"]),
        (Pattern, document["patterns"]),
    ):
        assert {key for item in items for key in item} == schema.fields_by_key().keys()


def places(node, way=()):
    for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
        yield (*way, key)
        if isinstance(inner, dict | list):
            yield from places(inner, (*way, key))


def mutations(value, rng):
    yield None
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield value + rng.randint(1, 3)
    elif isinstance(value, str):
        yield value + rng.choice("xyz")
        yield "".join(rng.choice("123456") if one.isdigit() else one for one in value)
    elif isinstance(value, list):
        yield from (value[::-1], value + value[:1], [])
    else:
        yield from (dict(reversed(value.items())), {})


def mutated(document, place, value):
    document = node = copy.deepcopy(document)
    for key in place[:-1]:
        node = node[key]
    if value is None:
        del node[place[-1]]
    else:
        node[place[-1]] = value
    return document


def test_no_change_of_any_key_goes_unshown():
    rng, written, tried = random.Random(16), OLD.as_written(), 0
    # Each change is also made beside another, which must not hide it.
    beside = changed("requirements/L-1/title", "Other")
    for place in places(written):
        value = reduce(getitem, place, written)
        for other in mutations(value, rng):
            try:
                new = Plan.model_validate(mutated(written, place, other))
            except (ValidationError, InvalidDocument):
                continue
            forth, back = differences(OLD, new), differences(new, OLD)
            is_changed = new.as_json() != OLD.as_json()
            assert bool(forth) == bool(back) == is_changed, place
            if place[:2] != ("requirements", 0):
                assert len(differences(beside, new)) == len(forth) + 1, place
            if is_changed and isinstance(other, str):
                words = set(reduce(getitem, place, new.as_written()).split()) - set(value.split())
                assert all(word in " ".join(map(str, forth)) for word in words), place
            tried += is_changed

    assert tried > 300


def test_no_two_metrics_are_read_back_alike():
    assert len({metric.title for metric in METRICS.values()}) == len(METRICS)


def test_a_limit_in_another_unit_is_also_given_in_the_old_one():
    def plan(limit):
        rule = {"id": "B", "stage": "load", "metric": "nccl.busbw", "source": "specification"}
        system = {"nodes": "n[1-2]", "gpus_per_node": 2, "racks": {"A": "n1"}}
        parts = {"stages": {"load": {}}, "requirements": [rule | {"at_least": limit}]}
        return document_from(Plan, {"title": "T", "system": system, **parts})

    (change,) = differences(plan("350 GB/s"), plan("340 Gbps"))

    assert (change.words, change.effect) == ("350 GB/s → 340 Gbps (42.5 GB/s)", "Loosened")
    assert any("has racks, but none holds n2" in one for one in before_signing(plan("1 GB/s")))
