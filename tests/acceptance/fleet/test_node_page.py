"""All data is synthetic."""

import html
import re
from datetime import timedelta

from acceptance.review.services.conditions import Stipulation
from acceptance.trials.services import joint
from tests.acceptance.parties import AGREE, PLAN, browser_of, rates
from tests.evidence.bench import table, uuid

HEAD = """\
title: Four nodes
system: {nodes: "n[1-4]", gpus_per_node: 2, racks: {A: "n[1-2]", B: "n[3-4]"}}
stages: {load: {}}
requirements:
"""
XID = "[ 12.5] NVRM: Xid (PCI:0000:2a:00): 79, pid=1, GPU has fallen off the bus.\n"
BOOT = "[    0.000000] Linux version 6.8.0 (gcc) #1 SMP\n"


def plan_with(*rules):
    usual = "stage: load, source: specification"
    return HEAD + "".join(f"  - {{id: R{n}, {usual}, {rule}}}\n" for n, rule in enumerate(rules, 1))


def cards(*serials):
    rows = (
        f"{index}, {uuid(serial)}, 00000000:{bus}:00.0, 1650000000{serial}\n"
        for index, (serial, bus) in enumerate(zip(serials, ("18", "2A"), strict=True))
    )
    return {"cards.csv": "index, uuid, pci.bus_id, serial\n" + "".join(rows)}


def read(parties, node, as_actor=None, **query):
    assert parties.result
    answer = browser_of(as_actor or parties.supplier).get(parties.url("node", node), query)
    assert answer.status_code == 200
    return answer, html.unescape(" ".join(re.sub(r"<[^>]*>", "", answer.text).split()))


def test_a_failed_node_names_its_xid_the_card_and_the_raw_line(parties):
    parties.agree(plan_with("metric: kernel.xid, statistic: count, at_most: 0"))
    parties.run(cards(101, 102) | {"dmesg.txt": BOOT + XID}, node="n2")
    parties.run(cards(103, 104) | {"dmesg.txt": BOOT}, node="n3")

    answer, text = read(parties, "n2", requirement="R1")

    assert "n2 failed the requirement." in text
    assert "Card 1 in slot 0000:2a:00.0 serial 1650000000102" in text
    assert "Card 1 stopped answering and fell off the bus (Xid 79)." in text
    assert "Suspect its power, heat, seating or riser." in text
    assert "or replace it. Record the repair, and then repeat the tests." in text
    assert "dmesg.txt, line 2 " + XID.strip() in text
    assert "Not judged" not in text
    assert answer.text.count('id="requirement"') == 1
    assert answer.context["steps"][0].url == parties.url("repair") + "?node=n2"
    assert "n3 passed the requirement." in read(parties, "N3")[1]
    answer, text = read(parties, "n1")
    assert "n1 has no run yet" in text
    assert answer.context["steps"][0].url.endswith("new-run/?stage=load&nodes=n1")

    person = browser_of(parties.customer)

    def listed(**query):
        return list(person.get(parties.url("nodes"), query).context["page"])

    assert listed() == ["n2", "n1", "n4", "n3"]
    assert listed(q="rack b") == ["n4", "n3"]
    assert listed(verdict="pass") == ["n3"]
    assert person.get(parties.url("node", "n5")).status_code == 404


def test_after_a_repair_the_failure_stays_and_the_old_serial_is_not_blamed(agreed):
    agreed.run(rates(110, 20) | cards(101, 102))
    assert "serial 1650000000102" in read(agreed, "gpu-01")[1]
    with agreed.later():
        repair = joint.record_repair(
            agreed.supplier, node="gpu-01", at=agreed.time, stages=["load"], what="Card 1 swapped"
        )
    assert "waits for the customer to agree" in read(agreed, "gpu-01")[1]
    with agreed.later():
        joint.answer(agreed.customer, [repair.id], AGREE)

    answer, text = read(agreed, "gpu-01")
    assert re.search(r"Repaired\. Card 1 swapped.*Failed in run r1.*card 1: 20.GB/s", text)
    assert answer.context["steps"][0].button == "Repeat the stage"

    agreed.run(rates(110, 30))
    [(part, _)] = read(agreed, "gpu-01")[0].context["examined"].parts
    assert (part.name, part.serial, part.uuid) == ("Card 1", "", "")


def test_a_failure_that_was_accepted_shows_its_exception_and_asks_for_no_repair(agreed):
    agreed.run(rates(110, 20))
    deadline = (agreed.time + timedelta(days=30)).date()
    exception = Stipulation("Card 1 goes back.", "supplier", deadline, "C-1", requirement="C-1")
    agreed.decide("accepted_with_comments", conditions=[exception])

    answer, text = read(agreed, "gpu-01")

    assert "gpu-01 failed the requirement. Signed by both parties for this server: Accepted" in text
    assert "Exception: Card 1 goes back." in text
    assert answer.context["steps"] == []


def test_a_shared_failure_says_how_far_it_points_at_the_node(parties):
    parties.agree(
        plan_with(
            "metric: rdma.bandwidth, each: node_pair, at_least: 180 Gb/s",
            "metric: train.throughput, each: run, at_least: 900 tokens/s",
        )
    )
    pairs = [(f"n{a}", f"n{b}") for a in range(1, 5) for b in range(1, 5) if a != b]
    ends = {"src": [src for src, _ in pairs], "dst": [dst for _, dst in pairs]}
    speeds = [90 if "n4" in pair else 190 for pair in pairs]
    files = {
        "pairs.csv": table("rdma.bandwidth", speeds, "Gb/s", **ends),
        "job.csv": table("train.throughput", [700], "tokens/s"),
    }
    parties.run(files, nodes="n[1-4]")

    assert "all 3 nodes that it was tested with, which points to" in read(parties, "n4")[1]
    answer, text = read(parties, "n1")
    assert "with 1 of the 3 nodes it was tested with" in text
    assert "It does not show which is at fault." in text
    assert answer.context["examined"].parts == []
    assert answer.context["steps"][0].button == "Open n4"


def test_a_disk_a_port_and_an_amd_card_are_named(parties):
    parties.agree(
        plan_with(
            "metric: disk.media_errors, at_most: 0",
            "metric: ib.state, equals: active",
            "metric: kernel.amdgpu, statistic: count, at_most: 0",
        )
    )
    amd = "[ 9.1] amdgpu 0000:2a:00.0: amdgpu: 1 uncorrectable hardware errors detected in UMC\n"
    files = {
        "disks.csv": table("disk.media_errors", [0, 7], device=["sda", "sdb"], serial=["S0", "S1"]),
        "ports.csv": table("ib.state", ["active", "down"], device=["mlx5_0", "mlx5_1"], port="1"),
        "dmesg.txt": BOOT + amd,
    }
    parties.run(files | cards(101, 102), node="n1")

    answer, text = read(parties, "n1")

    assert [(part.name, part.serial) for part, _ in answer.context["examined"].parts] == [
        ("Disk sdb", "S1"),
        ("Port 1 of adapter mlx5_1", ""),
        ("Card 1", "1650000000102"),
    ]
    assert "Port 1 of adapter mlx5_1 reported “down”." in text
    assert "Card 1 had a hardware error that could not be corrected." in text


def test_a_node_of_a_later_tranche_is_neither_passed_nor_short_of_evidence(parties):
    tranches = 'tranches: [{name: One, nodes: "n[1-2]"}, {name: Two, nodes: "n[3-4]"}]\n'
    parties.agree(plan_with("metric: work.rate, each: gpu, at_least: 100 GB/s") + tranches)
    parties.run(rates(110, 120), node="n1")

    answer, text = read(parties, "n4")

    assert "n4 is not delivered yet. Rack B, tranche Two." in text
    assert answer.context["steps"] == []
    assert "n1 passed the requirement." in read(parties, "n1")[1]


def test_nothing_of_a_restricted_file_shows(parties):
    parties.agree(PLAN.replace("files: rates.csv", "files: rates.csv, restricted: true"))
    parties.run(rates(110, 23.456))

    answer, text = read(parties, "gpu-01", parties.customer)

    assert "gpu-01 lacks evidence" in text
    assert "23.4" not in text
    assert "See the file" in [step.button for step in answer.context["steps"]]


def test_a_watched_node_stands_as_its_latest_round_and_keeps_earlier_failures(watched):
    watched.measure(slow={3: 50})
    assert "Card 1 measured 50" in read(watched, "n2")[1]
    assert f'href="{watched.url("node", "n2")}"' in watched.page("trial")
    watched.next_day()
    assert "n2 failed the requirement." in read(watched, "n2")[1]
    watched.measure()

    text = read(watched, "n2")[1]

    assert "n2 passed the requirement." in text
    assert "Failed in round 1 of daily" in text
    assert "The history of each card" in text
