"""The example trials."""

from collections.abc import Callable
from datetime import datetime, timedelta
from importlib.resources import files
from string import Template

from django.db import transaction
from django.test import override_settings

from acceptance.accounts import services as accounts
from acceptance.accounts.actors import Actor
from acceptance.accounts.models import User
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.demo import clouds, cluster
from acceptance.demo.example import AGREE, Example, Members, email_of, password_of, uploads_of
from acceptance.demo.server import LOAD_SECONDS, Server
from acceptance.review.models import Outcome
from acceptance.review.services import decisions, positions
from acceptance.review.services.conditions import Stipulation
from acceptance.trials.models import Run, Side, Trial
from acceptance.trials.services import joint, runs
from acceptance.trials.services.comments import comment
from acceptance.trials.services.files import add_files
from evidence.documents.model import document_from
from evidence.runs.description import RunDescription

SIGNED_TITLE = "Server gpu-01: accepted after a repair"
_JOB_TITLES = {Side.CUSTOMER: "Head of Procurement", Side.SUPPLIER: "Delivery Manager"}


class ServerTrial(Example):
    def run(self, server: Server, stage: str, *, exit_code: int = 0, without: str = "") -> Run:
        assert self.trial.plan
        actor = self.customer if stage == "links" else self.supplier
        start = self.time + timedelta(minutes=4)
        fields = {
            "id": runs.next_run_name(self.trial),
            "stage": stage,
            "node": server.name,
            "started": clock.iso(start),
            "status": "running",
            "command": self.trial.plan.plan.stages[stage].command,
            "note": "Simulated data.",
        }
        run, _ = self.act(runs.register_run, actor, document_from(RunDescription, fields))
        outputs = (
            {"stderr.txt": "sh: 1: dcgmi: not found\n"}
            if exit_code
            else stage_outputs(server, stage, start)
        )
        self.time += timedelta(seconds=LOAD_SECONDS if stage == "load" else 5 if exit_code else 150)
        ending = {"status": "completed", "ended": clock.iso(self.time), "exit_code": exit_code}
        uploads = uploads_of(
            {p: own for p, own in outputs.items() if not (without and without in p)}
        )

        def finish() -> Run:
            add_files(actor, run, uploads)
            return runs.close_run(actor, run, ending)

        return self.act(finish)

    def run_all(self, server: Server) -> None:
        for stage in ("inventory", "diagnostics", "load", "links"):
            self.run(server, stage)

    def comment_on_failure(self, actor: Actor, text: str) -> None:
        finding = self.trial.findings.filter(kind="failure").earliest("number")
        self.act(comment, actor, str(finding), text)


def stage_outputs(server: Server, stage: str, start: datetime) -> dict[str, str]:
    stages: dict[str, Callable[[], dict[str, str]]] = {
        "inventory": lambda: {"topology.txt": server.topology(), "slots.csv": server.slots()},
        "diagnostics": lambda: {"dcgm.txt": server.diagnostics()},
        "load": lambda: {
            "gpu-burn.log": server.burn_log(),
            "telemetry.csv": server.telemetry(start),
            "before/dmesg.txt": server.kernel_log(),
            "after/dmesg.txt": server.kernel_log(),
        },
        "links": lambda: {
            "p2p.txt": server.pair_matrix(),
            "all-reduce.log": server.all_reduce_log(),
        },
    }
    return {"cards.txt": server.card_list(), **stages[stage]()}


@transaction.atomic
def create_examples(*, signed_only: bool = False) -> Trial:
    """Returns the trial that both parties have signed. Does nothing the second time."""
    if existing := Trial.objects.filter(simulated=True, title=SIGNED_TITLE).first():
        return existing
    if User.objects.exists():
        raise Refused(
            "This database already holds a real portal. Give the demo its own with --data DIR."
        )
    # Each signature checks a password, which is slow on purpose.
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        signed = _play(signed_only)
    for user in User.objects.all():
        user.set_password(password_of(user.email.partition("@")[0]))
        user.save()
    return signed


def _play(signed_only: bool) -> Trial:
    members = {
        side: accounts.create_organisation(
            f"Example {side.label}",
            accounts.create_user(
                email=email_of(side), name=f"Demo {side}", password=password_of(side)
            ),
        )
        for side in Side
    }
    for side, member in members.items():
        accounts.set_letterhead(member, f"Example {side.label} Ltd")
        member.organisation.refresh_from_db()
        member.user.job_title = _JOB_TITLES[side]
        member.user.save()
    signed = _start(members, SIGNED_TITLE, days_ago=9)
    _accepted_after_repair(signed)
    if not signed_only:
        cluster.create(members)
        clouds.create_offers(members)
        clouds.create_study(members)
        _accepted_with_comments(
            _start(members, "Server gpu-06: accepted on a condition", days_ago=7)
        )
        _start(members, "Server gpu-05: plan awaits a signature", days_ago=5, signers=1)
        _short_of_evidence(_start(members, "Server gpu-04: short of evidence", days_ago=4))
        _failing(_start(members, "Server gpu-03: a hot card and a slow link", days_ago=3))
        _start(members, "Server gpu-02: ready to sign", days_ago=2).run_all(Server("gpu-02"))
    return signed.trial


def _start(members: Members, title: str, days_ago: int, signers: int = 2) -> ServerTrial:
    example, node = ServerTrial.start(members, title, days_ago), title.split()[1].rstrip(":")
    template = Template(files(__package__).joinpath("plan.yaml").read_text(encoding="utf-8"))
    due = (example.time + timedelta(days=10)).date()
    example.agree(template.substitute(node=node, due=due), signers)
    return example


def _accepted_after_repair(example: ServerTrial) -> None:
    customer, supplier = example.customer, example.supplier
    example.run_all(Server("gpu-01", hot_card=2))
    example.comment_on_failure(
        supplier, "The heat sink of card 2 was not seated. We will refit it."
    )
    example.time += timedelta(days=1)
    repair = example.act(
        joint.record_repair,
        supplier,
        node="gpu-01",
        at=example.time,
        stages=["load"],
        what="Heat sink of card 2 refitted.",
    )
    example.act(joint.answer, customer, [repair.id], AGREE)
    example.run(Server("gpu-01"), "load")
    for finding in example.trial.findings.filter(kind="failure"):
        example.act(positions.assess, supplier, finding, cause="hardware", outcome="repaired")
        for actor in (customer, supplier):
            finding.refresh_from_db()
            example.act(
                positions.take_position,
                actor,
                finding,
                AGREE,
                wording=positions.wording_digest(finding),
            )
    remarks = "The load test was repeated after the repair of card 2."
    example.decide(decisions.Terms(Outcome.ACCEPTED, remarks=remarks))


def _accepted_with_comments(example: ServerTrial) -> None:
    example.run_all(Server("gpu-06", skips_pcie_test=True))
    words = "DCGM skipped its PCIe test. The supplier updates DCGM and runs it again."
    deadline = (example.time + timedelta(days=12)).date()
    exception = Stipulation(words, Side.SUPPLIER.value, deadline, "D-1", requirement="D-1")
    example.decide(decisions.Terms(Outcome.ACCEPTED_WITH_COMMENTS, conditions=[exception]))


def _failing(example: ServerTrial) -> None:
    example.run_all(Server("gpu-03", hot_card=5, slow_pair=(1, 6)))
    example.comment_on_failure(
        example.customer, "Only card 5 slows, and only once hot. Please check its cooling."
    )


def _short_of_evidence(example: ServerTrial) -> None:
    server = Server("gpu-04", skips_pcie_test=True)
    example.run(server, "inventory")
    botched = example.run(server, "diagnostics", exit_code=127)
    example.run(server, "diagnostics")
    example.run(server, "load", without="dmesg")
    example.act(joint.void_run, example.supplier, botched, "DCGM was not on the path.")
