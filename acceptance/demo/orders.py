"""Three simulated orders of servers: one that fails, one repaired, and one in tranches."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from string import Template
from typing import Any

from acceptance.common import clock
from acceptance.demo.example import AGREE, Example, Members, plan_text, uploads_of
from acceptance.demo.server import CARDS, LOAD_SECONDS, MODEL, Server
from acceptance.review.models import Outcome
from acceptance.review.services import packing_lists, positions
from acceptance.review.services.conditions import Stipulation
from acceptance.review.services.decisions import Terms
from acceptance.trials.models import Run, Side, Trial
from acceptance.trials.services import joint
from acceptance.trials.services.comments import comment
from acceptance.trials.storing import runs
from acceptance.trials.storing.files import add_files
from evidence.documents.tree import dump_tree, load_tree
from evidence.runs.description import RunDescription
from evidence.runs.record import RepairedPart

SIGNED_TITLE = "Server gpu-01: accepted after a repair"


class Order(Example):
    def agree_on(self, nodes: str, number: str, racks: Any = None, tranches: Any = None) -> None:
        due = (self.time + timedelta(days=10)).date()
        plan = load_tree(Template(plan_text("plan.yaml")).substitute(node=nodes, due=due)).root
        plan["certificate"]["order_number"] = number
        if racks:
            plan["system"]["racks"] = racks
        if tranches:
            plan["tranches"] = tranches
        self.agree(dump_tree(plan))

    def test(self, servers: Sequence[Server]) -> None:
        """Every stage in turn, on all the servers at once."""
        for stage in ("inventory", "diagnostics", "load", "links"):
            started = self.act(self._register, servers, stage, settle=False)
            start = self.time
            self.time += timedelta(seconds=LOAD_SECONDS if stage == "load" else 150)
            self.act(self._finish, started, stage, start, self.time, settle=stage == "links")

    def _register(self, servers: Sequence[Server], stage: str) -> dict[Server, Run]:
        assert self.trial.plan
        fields = {
            "stage": stage,
            "started": clock.iso(self.time),
            "status": "running",
            "command": self.trial.plan.plan.stages[stage].command,
            "note": "Simulated data.",
        }
        started = {}
        for server in servers:
            own = {"id": runs.next_run_name(self.trial), "node": server.name}
            description = RunDescription.model_validate(fields | own)
            started[server], _ = runs.register_run(self.supplier, description)
        return started

    def _finish(
        self, started: dict[Server, Run], stage: str, start: datetime, end: datetime
    ) -> None:
        ending = {"status": "completed", "ended": clock.iso(end), "exit_code": 0}
        for server, run in started.items():
            add_files(self.supplier, run, uploads_of(stage_outputs(server, stage, start)))
            runs.close_run(self.supplier, run, ending)

    def comment_on_failure(self, text: str) -> None:
        finding = self.trial.findings.filter(kind="failure").earliest("number")
        self.act(comment, self.supplier, str(finding), text)


def stage_outputs(server: Server, stage: str, start: datetime) -> dict[str, str]:
    stages: dict[str, Callable[[], dict[str, str]]] = {
        "inventory": lambda: {"topology.txt": server.topology(), "slots.csv": server.slots()},
        "diagnostics": lambda: {"dcgm.txt": server.diagnostics()},
        "load": lambda: {
            "gpu-burn.log": server.burn_log(),
            "telemetry.csv": server.telemetry(start),
            "before/dmesg.txt": server.boot_log(),
            "after/dmesg.txt": server.kernel_log(),
        },
        "links": lambda: {
            "p2p.txt": server.pair_matrix(),
            "all-reduce.log": server.all_reduce_log(),
        },
    }
    return {"cards.txt": server.card_list(), **stages[stage]()}


def create_failed(members: Members) -> None:
    order = Order.start(members, "Order of 16 servers: two fail", days_ago=2)
    racks = {"A": "hgx-[01-08]", "B": "hgx-[09-16]"}
    order.agree_on("'hgx-[01-16]'", "EXAMPLE-0431", racks=racks)
    faults: dict[int, dict[str, Any]] = {
        3: {"bad_memory_card": 5},
        11: {"hot_card": 2},
        14: {"skips_pcie_test": True},
    }
    servers = [Server(f"hgx-{n:02}", **faults.get(n, {})) for n in range(1, 17)]
    # One server came with another card than the one that was listed.
    listed = [replace(one, new_card=7) if one.name == "hgx-06" else one for one in servers]
    rows = (f"{one.name},{MODEL},{one.serial(card)}\n" for one in listed for card in CARDS)
    content = f"Host name,Part,GPU serial\n{''.join(rows)}".encode()
    order.act(packing_lists.add_list, order.supplier, "simulated-packing-list.csv", content)
    order.test(servers)


def create_repaired(members: Members) -> Trial:
    order = Order.start(members, SIGNED_TITLE, days_ago=9)
    order.agree_on("gpu-01", "EXAMPLE-0412")
    faulty, mended = Server("gpu-01", hot_card=2), Server("gpu-01", new_card=2)
    order.test([faulty])
    order.comment_on_failure("Card 2 overheats even with its heat sink refitted. We replace it.")
    order.time += timedelta(days=2)
    repair = order.act(
        joint.record_repair,
        order.supplier,
        node="gpu-01",
        at=order.time,
        stages=["inventory", "diagnostics", "load", "links"],
        what="Card 2 replaced, because it overheated.",
        parts=[
            RepairedPart(part="Card 2", serial_out=faulty.serial(2), serial_in=mended.serial(2))
        ],
        rma="EXAMPLE-RMA-88",
    )
    order.act(joint.answer, order.customer, [repair.id], AGREE)
    order.test([mended])
    for finding in order.trial.findings.all():
        order.act(positions.assess, order.supplier, finding, cause="hardware", outcome="repaired")
        finding.refresh_from_db()
        for actor in (order.customer, order.supplier):
            wording = positions.wording_digest(finding)
            order.act(positions.take_position, actor, finding, AGREE, wording=wording)
    deadline = (order.time + timedelta(days=21)).date()
    rails = Stipulation("Deliver the missing rail kit.", Side.SUPPLIER.value, deadline, None)
    remarks = "Every stage was repeated after card 2 was replaced."
    order.decide(Terms(Outcome.ACCEPTED_WITH_COMMENTS, conditions=[rails], remarks=remarks))
    return order.trial


def create_in_tranches(members: Members) -> None:
    order = Order.start(members, "Order in two tranches: the first is certified", days_ago=5)
    tranches = [
        {"name": "First pair", "nodes": "lab-[01-02]", "payment_milestone": "30 % of the price"},
        {"name": "Second pair", "nodes": "lab-[03-04]"},
    ]
    order.agree_on("'lab-[01-04]'", "EXAMPLE-0420", tranches=tranches)
    order.test([Server("lab-01"), Server("lab-02")])
    order.decide(Terms(Outcome.ACCEPTED, tranche="First pair"))
