"""A baseline moves only when both parties sign, node by node, after something was mended."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common.database import in_batches
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.signing import services as signing
from acceptance.signing.models import Statement
from acceptance.trials.models import Evaluation, Rebaseline, Trial
from acceptance.trials.run_places import runs_on
from acceptance.trials.services import committees
from acceptance.trials.services.signatures import ask_to_sign
from acceptance.trials.services.trials import lock
from acceptance.trials.verdicts.parts import problems_of, run_results
from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.judging.evaluation import State, Verdict

KIND = "rebaseline"


@transaction.atomic
def propose(actor: Actor, *, round_id: uuid.UUID, nodes: Sequence[str], why: str) -> Rebaseline:
    trial = lock(actor, Role.SIGNATORY)
    chosen = trial.rounds.filter(trial=round_id).first()
    if chosen is None or chosen.trial.is_evaluating or not (evaluation := chosen.trial.evaluation):
        raise Refused("That round has no verdict yet.")
    _check(trial, evaluation, nodes)
    content = {"round": str(round_id), "nodes": sorted(nodes), "why": why}
    for twin in trial.rebaselines.filter(evaluation=evaluation, proposal__state="open"):
        if twin.proposal.content == content:
            return twin
    proposal = signing.propose(
        actor,
        KIND,
        f"Take {chosen} as the new baseline of {name_some(sorted(nodes))}: {why}",
        content=content,
        inputs={"evaluation": evaluation.digest},
        committee=committees.in_force(trial),
        nodes=nodes,
    )
    ask_to_sign(trial, proposal)
    return trial.rebaselines.create(round=chosen, evaluation=evaluation, proposal=proposal)


def _check(trial: Trial, evaluation: Evaluation, nodes: Sequence[str]) -> None:
    plan, result, chosen = evaluation.plan_version.plan, problems_of(evaluation), set(nodes)
    first_starts = _first_valid_starts(evaluation, nodes)
    if silent := chosen - first_starts.keys():
        raise Refused(f"That round has no valid run of {name_some(sorted(silent))}.")
    for item, own in zip(plan.requirements, result.requirements, strict=True):
        # Falling short of the old baseline, or having none, is the reason for a new one.
        excused = item.relative_to == "baseline" and all(
            lack.reason is Reason.NO_REFERENCE or chosen.isdisjoint(lack.nodes)
            for lack in own.missing
        )
        bad = [node for node in nodes if not own.nodes.get(node, Verdict.PASS).passes]
        if bad and not excused:
            raise Refused(f"{name_some(bad)} did not pass {item.id} in that round.")
    latest = evaluation.trial.runs.latest("started_at").started_at
    events = list(trial.maintenance.all())
    signed = {n: one.proposal.closed_at for one in trial.rebaselines.agreed() for n in one.nodes}
    for node in nodes:
        since, began = signed.get(node), first_starts[node]
        # A change that was detected is dated by the latest run of the round that first showed it.
        if not any(
            node in one.nodes
            and one.at <= (began if one.entered_by else latest)
            and (since is None or one.at > since)
            for one in events
        ):
            raise Refused(
                f"No maintenance of {node} is on record before that round. A baseline moves only "
                "after remediation: enter what was done, and test again."
            )


def _first_valid_starts(evaluation: Evaluation, nodes: Sequence[str]) -> dict[str, datetime]:
    starts: dict[str, datetime] = {}
    for runs in in_batches(runs_on(evaluation.trial, evaluation.plan_version.plan, nodes), 200):
        results = run_results(evaluation, [run.id for run in runs])
        for run in runs:
            if (result := results.get(run.id)) and result.state is State.VALID:
                for node in result.nodes:
                    starts.setdefault(node, run.start)
    return starts


@transaction.atomic
def sign(actor: Actor, rebaseline: Rebaseline, stance: Statement.Stance, **signature: Any) -> None:
    trial = lock(actor, Role.SIGNATORY)
    if signing.sign(actor, rebaseline.proposal, stance, **signature):
        jobs.enqueue("survey_fleet", trial.id)
