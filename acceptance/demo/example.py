"""Plays both parties through the same services as the pages do."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files
from typing import Any, Self, TypeVar

from django.utils.crypto import salted_hmac

from acceptance.accounts import services as accounts
from acceptance.accounts.actors import Actor
from acceptance.common import blobs, clock
from acceptance.jobs import services as jobs
from acceptance.review.services import decisions
from acceptance.signing.models import Statement
from acceptance.trials.access import actor_in
from acceptance.trials.models import Run, Side, Trial
from acceptance.trials.services import plans, trials
from acceptance.trials.storing import runs
from acceptance.trials.storing.files import Upload
from acceptance.trials.storing.uploads import report_run
from evidence.runs.description import RunDescription

AGREE = Statement.Stance.AGREE
Members = dict[Side, Actor]
Result = TypeVar("Result")


def email_of(side: str) -> str:
    return f"{side}@example.org"


def password_of(side: str) -> str:
    """Differs for every data folder, and can be printed again on the next start."""
    return salted_hmac("demo password", side, algorithm="sha256").hexdigest()[:12]


@dataclass
class Example:
    """One trial, with a clock that starts some days ago and moves on with every act."""

    trial: Trial
    customer: Actor
    supplier: Actor
    time: datetime

    @classmethod
    def start(cls, members: Members, title: str, days_ago: int) -> Self:
        customer, supplier = members[Side.CUSTOMER], members[Side.SUPPLIER]
        time = (clock.now() - timedelta(days=days_ago)).replace(
            hour=9, minute=0, second=0, microsecond=0
        )
        with clock.set_to(time):
            trial, actor = trials.start_trial(customer, title, Side.CUSTOMER, simulated=True)
            invitation = accounts.find_invitation(trials.invite_party(actor, supplier.user.email))
            assert invitation
            trials.join_trial(invitation, supplier)
        return cls(trial, actor, actor_in(trial, supplier.user), time)

    def act(
        self, service: Callable[..., Result], *args: Any, settle: bool = True, **kwargs: Any
    ) -> Result:
        """To `settle` is to do the worker's jobs too."""
        self.time += timedelta(minutes=4)
        with clock.set_to(self.time):
            result = service(*args, **kwargs)
            if settle:
                # Reports are slow, and the portal's worker makes them once it is up.
                jobs.run_due(leaving=("issue_report",))
        self.trial.refresh_from_db()
        return result

    def agree(self, source: str, signers: int = 2) -> None:
        version = self.act(plans.propose_plan, self.customer, source, after=0)
        for actor in (self.customer, self.supplier)[:signers]:
            self.act(plans.sign_plan, actor, version, AGREE, password=password_of(actor.party))

    def report(
        self,
        stage: str,
        nodes: Sequence[str],
        outputs: Mapping[str, str],
        minutes: float,
        *,
        settle: bool = True,
        **fields: Any,
    ) -> Run:
        start, self.time = self.time, self.time + timedelta(minutes=minutes)
        times = {"started": clock.iso(start), "ended": clock.iso(self.time)}
        usual = {"id": runs.next_run_name(self.trial), "stage": stage, "nodes": list(nodes)}
        description = RunDescription.model_validate(
            usual | times | {"note": "Simulated data."} | fields
        )
        return self.act(report_run, self.supplier, description, uploads_of(outputs), settle=settle)

    def decide(self, terms: decisions.Terms) -> None:
        assert self.trial.evaluation_id
        decision = self.act(
            decisions.propose_decision, self.customer, self.trial.evaluation_id, terms
        )
        for actor in (self.customer, self.supplier):
            self.act(
                decisions.sign_decision, actor, decision, AGREE, password=password_of(actor.party)
            )


def plan_text(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def table(header: str, rows: Iterable[tuple[object, ...]]) -> str:
    return "".join(f"{line}\n" for line in (header, *(",".join(map(str, row)) for row in rows)))


def uploads_of(outputs: Mapping[str, str]) -> list[Upload]:
    return [Upload(path, blobs.store(io.BytesIO(text.encode()))) for path, text in outputs.items()]
