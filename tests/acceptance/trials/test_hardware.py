import re

from acceptance.cli import main
from acceptance.demo.server import Server
from acceptance.trials.services import joint
from benchmarks import simulated_node
from tests.acceptance.parties import AGREE, PLAN, browser_of, rates
from tests.evidence.bench import Bench, listing, table, uuid


def inventory(driver, *cards):
    return {"driver.csv": table("driver.version", [driver]), "cards.txt": listing(*cards)}


def test_a_change_lapses_a_pass_until_both_agree_that_it_is_equivalent(parties):
    parties.agree(PLAN.replace("artifacts:", "  later: {}\nartifacts:"))
    parties.run(rates(110, 120) | inventory("570.1", 1, 2))
    parties.run(inventory("575.2", 1, 2), stage="later")
    page = browser_of(parties.supplier)
    assert parties.result.verdict == "insufficient"
    assert page.get(parties.url("node", "gpu-01")).context["differences"] == [
        ("Driver", "570.1", "575.2")
    ]
    assert "110 GB/s" in page.get(parties.url("card", uuid(1))).text

    address = re.search(r'href="([^"]*/changes/[^"]*)"', page.get(parties.url("nodes")).text)[1]
    page.post(address, {"why": "A security fix only"})
    assert parties.result.verdict == "insufficient"
    joint.answer(parties.customer, [joint.proposals_of(parties.trial).get().id], AGREE)

    assert parties.result.verdict == "pass"
    assert parties.decide().proposal.is_agreed


def test_a_cards_page_names_its_own_xid_though_no_requirement_asks(agreed):
    cards = "index, uuid, pci.bus_id\n" + "".join(
        f"{index}, {uuid(index + 1)}, 00000000:{index + 1}A:00.0\n" for index in (0, 1)
    )
    log = "[ 12.5] NVRM: Xid (PCI:0000:2a:00): 79, pid=1, GPU has fallen off the bus.\n"
    agreed.run(rates(110, 120) | {"cards.csv": cards, "dmesg.txt": log})
    assert agreed.result.verdict == "pass"
    page = browser_of(agreed.customer)

    assert "Xid 79: " in page.get(agreed.url("card", uuid(2))).text
    assert "Xid" not in page.get(agreed.url("card", uuid(1))).text


def test_a_servers_page_gives_the_lanes_of_its_cards_and_not_of_its_bridges(agreed):
    cards = f"index, uuid, pcie.link.width.max\n0, {uuid(1)}, 16\n1, {uuid(2)}, 16\n"
    bridge = "1b:00.0 PCI bridge: Example\n\tFlags: fast\n\t\tLnkCap: Speed 8GT/s, Width x4, ASPM\n"
    agreed.run(rates(110, 120) | {"cards.csv": cards, "lspci.txt": bridge})
    assert agreed.result.verdict == "pass"

    page = browser_of(agreed.customer).get(agreed.url("node", "gpu-01"))

    found = {row.name: row.found for row in page.context["review"].planned}
    assert found["Most PCIe lanes"] == "2 × 16"


def test_check_writes_one_page_with_every_kind_of_picture(tmp_path):
    bench, server = Bench(tmp_path), Server("n1", slow_pair=(1, 6))
    bench.plan["title"] = "<script>alert(1)</script>"
    bench.system("n1", 8)
    bench.stage(start="cold", repeats=2)
    bench.stage("hot", start="hot")
    bench.stage("alone", per="gpu")
    bench.require("burn.rate", each="gpu", statistic="median", at_least="320 TFLOP/s")
    bench.require("topology.path", each="gpu_pair", equals="NV18")
    bench.require("nccl.busbw", where={"size": "8 GiB"}, at_least="450 GB/s")
    burn = {"burn": server.burn_log(), "cards": server.card_list()}
    links = {
        "topology": server.topology(),
        "on and off": server.pair_matrix()
        + server.pair_matrix().replace("Enabled", "Disabled").replace(" (P2P Writes)", ""),
        "nccl": server.all_reduce_log(),
        "links": table("nvlink.active", ["true", "false"], gpu=[0, 1], link="0"),
        "host": table(
            "nvbandwidth.bandwidth", [55, 25], "GB/s", gpu=[0, 4], test="host_to_device_memcpy_ce"
        ),
        "pairs": table(
            "nvbandwidth.bandwidth",
            [370, 180],
            "GB/s",
            src="0",
            dst="1",
            traffic=["alone", "concurrent"],
        ),
    }
    bench.run(burn | links | simulated_node.Node(2, "sawtooth", seconds=1800, interval=5).files())
    bench.run(burn)
    bench.run(burn, stage="hot")
    bench.run(table("burn.rate", [340_000], "Gflop/s", gpu="0"), stage="alone")

    main(
        ["check", str(bench.write_plan()), str(bench.runs), "--html", str(tmp_path / "review.html")]
    )

    page = (tmp_path / "review.html").read_text()
    titles = set(re.findall(r"<strong>([^<(]*?)(?: \(.*?\))?</strong>", page))
    assert titles >= {
        *("Temperature", "Clock", "Power, averaged", "Utilisation", "Workload rate"),
        *(
            "What held the clocks down",
            "Sawtooth at a thermal limit.",
            "Planned path",
            "Found path",
        ),
        *("Bandwidth", "Peer access on against off", "Concurrent against alone", "Active NVLinks"),
        *("Bus bandwidth by message size", "Card against card", "Cold against hot"),
        *("Alone against together", "First run against repeats"),
    }
    assert not re.search(r"<script|<link|src=|href=", page)
