"""Where a trial stands, in a sentence, and who acts next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.urls import reverse

from acceptance.accounts.models import Role
from acceptance.common.tags import local_time
from acceptance.jobs import services as jobs
from acceptance.review.exceptions import met_by_retest
from acceptance.review.headline import headline
from acceptance.review.models import CLOSING_KINDS, Decision
from acceptance.review.rounds import is_made_good, standing_culprits
from acceptance.review.services.conditions import open_conditions
from acceptance.review.services.decisions import latest_decision
from acceptance.review.setbacks import setbacks_of
from acceptance.review.steps import Step, after_decision, to_sign, to_sign_decision
from acceptance.review.tranche_situation import in_a_sentence, open_verdict, tranche_steps
from acceptance.review.tranches import Standing, standings_of
from acceptance.signing.models import Proposal
from acceptance.trials.expiry import WARNING, removal_announced
from acceptance.trials.later_checks import left_out
from acceptance.trials.models import Side, Trial
from acceptance.trials.repairs import repair_url
from acceptance.trials.services import joint
from acceptance.trials.services.committees import awaited_in_vain
from acceptance.trials.services.plans import latest_version
from acceptance.trials.services.signatures import page_of, unanswered_refusals
from acceptance.trials.services.tranches import DELIVERED
from acceptance.trials.verdicts.snapshot import joint_record
from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.judging.evaluation import Verdict
from evidence.plan.wording import stage_title
from evidence.runs.record import Approval
from evidence.signoff.order import Setback


@dataclass(frozen=True)
class Situation:
    #: A verdict's value, or `neutral`: the page's colour and shape.
    tone: str
    sentence: str
    steps: list[Step]
    signed: Decision | None
    #: The evidence has changed since the decision was signed.
    has_moved_on: bool
    #: Why background work on it, or on one of its rounds, keeps failing.
    trouble: str
    #: The signed decision, unless later evidence calls for another.
    settled: Decision | None = None
    #: Where each tranche stands. The trial counts as signed only once they all are.
    standings: Sequence[Standing] = ()

    @property
    def symbol(self) -> str:
        return "…" if self.tone == "neutral" else Verdict(self.tone).symbol


_BEHIND = "No verdict yet on the latest evidence: it is still to be judged."


def situation_of(trial: Trial) -> Situation:
    if trial.is_scheduled:
        return _of_rounds(trial)
    standings = standings_of(trial)
    situation = _of_tranches(trial, standings) if standings else _of_one_delivery(trial)
    is_signed = situation.signed or any(one.signed for one in standings)
    if is_signed and trial.evaluation and (setbacks := setbacks_of(trial.evaluation)):
        return _set_back(trial, situation, setbacks)
    return situation


def _set_back(trial: Trial, situation: Situation, setbacks: Sequence[Setback]) -> Situation:
    """What has gone wrong with an accepted server comes first, whatever else is to say."""
    verdict = setbacks[0].verdict
    alike = [one for one in setbacks if one.verdict is verdict]
    names = name_some(list(dict.fromkeys(node for one in alike for node in one.nodes)), 3)
    sentence = alike[0].in_words(most=3)
    if alike[1:]:
        sentence += f" Also not met: {name_some([one.requirement for one in alike[1:]], 3)}."
    party = Side.CUSTOMER if trial.alone_with else Side.SUPPLIER
    if verdict is Verdict.FAIL:
        what = f"answers the finding on {names}, repairs what failed and tests it again"
        step = Step(party, what, "See the findings", reverse("findings", args=[trial.id]))
    else:
        what = f"tests {names} again"
        step = Step(party, what, "Add a run", reverse("new-run", args=[trial.id]))
    steps = situation.steps
    if all(one.url != step.url for one in steps):
        steps = [step, *steps]
    tone = "fail" if situation.tone == "fail" else verdict.value
    return replace(situation, tone=tone, sentence=f"{sentence} {situation.sentence}", steps=steps)


def _of_one_delivery(trial: Trial) -> Situation:
    signed, evaluation = latest_decision(trial, "agreed"), trial.evaluation
    moved_on = signed is not None and _has_moved_on(trial, signed)
    settled = signed if signed and (signed.accepts_all or not moved_on) else None
    if settled:
        tone, sentence = _of_decision(trial, settled)
    elif evaluation and trial.is_evaluating:
        tone, sentence = "neutral", _BEHIND
    elif evaluation and trial.parent_id:
        tone, sentence = evaluation.verdict, evaluation.sentence
    elif evaluation:
        tone, sentence = evaluation.verdict, headline(evaluation)
    elif trial.plan:
        tone, sentence = "neutral", "The plan is agreed. The first verdict is being computed."
    else:
        tone, sentence = "neutral", "Nothing counts yet: the parties have not agreed a plan."
    steps = list(_steps(trial, settled))
    if trial.alone_with:
        steps = [replace(step, party=Side.CUSTOMER) for step in steps]
    return Situation(tone, sentence, steps, signed, moved_on, jobs.trouble_with(trial.id), settled)


def _of_tranches(trial: Trial, standings: Sequence[Standing]) -> Situation:
    tone, sentence = in_a_sentence(standings)
    last = standings[-1].settled if all(one.settled for one in standings) else None
    moved_on = any(one.has_moved_on for one in standings)
    still_open = open_conditions(trial)
    if trial.is_evaluating and not last:
        tone, sentence = "neutral", _BEHIND
    elif overdue := [str(one) for one in still_open if one.is_overdue]:
        tone, sentence = "fail", f"{sentence} Overdue: condition {name_some(overdue)}."
    elif still_open:
        sentence += f" Open: condition {name_some([*map(str, still_open)])}."
    elif last and all(one.accepts_all for one in standings):
        tone = "warn" if unexcused(trial) else "pass"
    steps, trouble = list(_steps(trial, last, standings)), jobs.trouble_with(trial.id)
    return Situation(tone, sentence, steps, last, moved_on, trouble, last, standings)


def _of_decision(trial: Trial, signed: Decision) -> tuple[str, str]:
    """Its tone and sentence, with what has become of its conditions."""
    sentence = (
        f"{signed}: {'only the customer' if trial.alone_with else 'both parties'} signed on "
        f"{local_time(signed.proposal.closed_at)}."
    )
    still_open, own = open_conditions(trial), list(signed.conditions.all())
    if overdue := [str(one) for one in still_open if one.is_overdue]:
        return "fail", f"{sentence} Overdue: condition {name_some(overdue)}."
    if still_open:
        return signed.tone, f"{sentence} Open: condition {name_some([*map(str, still_open)])}."
    if own and all(one.is_met for one in own):
        is_clear = signed.accepts_all and not trial.is_evaluating and not unexcused(trial)
        return "pass" if is_clear else signed.tone, f"{sentence} Every condition is closed."
    return signed.tone, sentence


def unexcused(trial: Trial) -> set[str]:
    """The requirements that do not pass now, but for those that a signed retest has met."""
    assert trial.evaluation
    unmet = trial.evaluation.brief.having(Verdict.FAIL, Verdict.INSUFFICIENT)
    return {one.id for one in unmet} - met_by_retest(trial.evaluation).keys()


def _of_rounds(trial: Trial) -> Situation:
    """Each schedule's last settled round speaks, until what went wrong in it is made good."""
    settled = trial.rounds.with_verdicts().settled()
    lasts = list(filter(None, (settled.filter(schedule=one.id).last() for one in trial.schedules)))
    troubled = [
        one
        for one in lasts
        if not Verdict(one.verdict or "insufficient").passes and not is_made_good(one)
    ]
    behind, steps = list(trial.rounds.behind()), list(_steps(trial, None))
    for one in troubled:
        url = reverse("trial", args=[one.trial_id])
        steps.append(Step(None, f"looks into {one}", "See the round", url))
    if culprits := name_some([one.name for one in standing_culprits(trial)], 3):
        mender = Side.CUSTOMER if trial.alone_with else Side.SUPPLIER
        what = f"mends {culprits} and enters that as maintenance"
        steps.append(Step(mender, what, "Enter it", reverse("maintenance", args=[trial.id])))
    if drifting := trial.findings.filter(kind="drift", resolved_at=None).count():
        what = f"looks into {drifting} finding{'s' * (drifting > 1)} of worsening results"
        steps.append(Step(None, what, "See the findings", reverse("findings", args=[trial.id])))
    for proposal in Proposal.objects.filter(scope=trial.id, kind="rebaseline", state="open"):
        url = reverse("rebaseline", args=[trial.id, proposal.id])
        steps += to_sign(proposal, "signs the proposed new baseline", "Review it", url)
    if failed := [str(one) for one in troubled if one.verdict == Verdict.FAIL]:
        tone, sentence = "fail", f"Not as agreed: {name_some(failed)} failed."
    elif behind:
        tone, sentence = "neutral", _BEHIND
    elif troubled:
        lacking = name_some([str(one) for one in troubled])
        tone, sentence = "insufficient", f"Not proved: evidence is lacking in {lacking}."
    elif culprits:
        tone = "insufficient"
        sentence = f"Not proved: a search pointed to {culprits}, and no work on it is entered."
    elif not lasts:
        tone, sentence = "neutral", "The plan is agreed, and its first round is open."
    elif trial.plan and (unchecked := left_out(trial, trial.plan.plan)):
        tone, sentence = "warn", f"The latest rounds passed, but {unchecked}."
    elif drifting:
        tone, sentence = "warn", "The latest rounds passed, but some devices are drifting."
    else:
        tone, sentence = "pass", "It still performs as agreed: the latest rounds passed."
    trouble = jobs.trouble_with(trial.id, *(one.trial_id for one in behind))
    return Situation(tone, sentence, steps, None, False, trouble)


def _has_moved_on(trial: Trial, signed: Decision) -> bool:
    """An upgrade evaluates the same evidence again, which is news only if the verdict differs."""
    then, now = signed.evaluation, trial.evaluation
    if now is None or trial.is_evaluating or then.sentence != now.sentence:
        return True
    return any(then.inputs[part] != now.inputs[part] for part in ("plan", "evidence", "record"))


def _condition_steps(trial: Trial) -> Iterator[Step]:
    for condition in open_conditions(trial):
        button, url, retest = "See the condition", condition.url, condition.retest
        waiting = [a.proposal for a in condition.amendments.all() if a.proposal.is_open]
        for proposal in waiting:
            yield from to_sign(proposal, f"signs “{str(proposal).rstrip('.')}”", "Review it", url)
        if any(proposal.kind in CLOSING_KINDS for proposal in waiting):
            continue
        owner, due = condition.terms["owner"], condition.deadline
        if retest and retest.verdict.passes:
            what = f"proposes to close condition {condition}, whose retest has passed"
            yield Step(owner, what, button, url, role=Role.SIGNATORY, due=due)
        else:
            what = f"meets condition {condition} by {due}: {condition.terms['text'].rstrip('.')}"
            yield Step(owner, what, button, url, due=due)


def _unapproved(trial: Trial) -> list[str]:
    stages = trial.plan.plan.stages.items() if trial.plan else ()
    if not (disruptive := [name for name, stage in stages if stage.disruptive]):
        return []
    proposed = joint.proposals_of(trial).filter(kind="approval", state="open")
    covered = {one.content["stage"] for one in proposed}
    covered |= {entry.stage for entry in joint_record(trial).all(Approval)}
    return [name for name in disruptive if name not in covered]


def _admission_steps(trial: Trial, *, is_settled: bool) -> Iterator[Step]:
    if trial.evaluation is None or trial.is_scheduled or trial.parent_id:
        return
    url, brief = reverse("admit", args=[trial.id]), trial.evaluation.brief
    if not (count := brief.admissible_runs):
        return
    if proposal := joint.open_admission(trial):
        for side in proposal.awaited:
            yield Step(side, "decides whether to admit the earlier runs", "Review them", url)
        return
    is_declined = any(one.kind == joint.ADMITTED for one in unanswered_refusals(trial))
    if brief.if_admitted and not (is_declined or is_settled or trial.is_evaluating):
        runs = "the run" if count == 1 else f"the {count:,} runs"
        what = f"proposes to admit {runs} that began before the plan was agreed"
        yield Step(None, what, "Admit earlier runs", url)


def _steps(
    trial: Trial, settled: Decision | None, standings: Sequence[Standing] = ()
) -> Iterator[Step]:
    def step(party: str | None, what: str, button: str, page: str, *arguments: Any) -> Step:
        party = Side.CUSTOMER if party and trial.alone_with else party
        return Step(party, what, button, reverse(page, args=[trial.id, *arguments]))

    if told := removal_announced(trial):
        what = f"downloads the archive: this trial will be removed from {told + WARNING:%Y-%m-%d}"
        url, due = reverse("decisions", args=[trial.id]), (told + WARNING).date()
        yield from (Step(party, what, "See the decision", url, due=due) for party in Side)
    absent = (party for party in trial.parties.all() if party.organisation_id is None)
    for party in () if trial.alone_with else absent:
        yield step(
            Side(party.side).other,
            f"invites the {party.side}, who has not joined yet",
            "Invite",
            "access",
        )
    version = latest_version(trial)
    if version and (gone := awaited_in_vain(trial, version.proposal)):
        what = f"saves plan {version} afresh, since {name_some(gone)} can no longer sign it"
        yield step(None, what, "Change the plan", "draft")
    elif version and version.proposal.is_open:
        url = reverse("plan-version", args=[trial.id, version.number])
        yield from to_sign(
            version.proposal, f"reviews and signs plan {version}", "Review the plan", url
        )
    elif trial.plan is None:
        yield step(
            None,
            "revises the declined plan" if version else "writes the plan",
            "Write the plan",
            "draft",
        )
    for declined in unanswered_refusals(trial) if trial.plan else ():
        what = f"reconsiders “{str(declined).rstrip('.')}”. {declined.why_closed.rstrip('.')}"
        yield Step(declined.terms["proposed_by"], what, "See it", page_of(declined))
    admitting = list(_admission_steps(trial, is_settled=bool(settled)))
    yield from admitting
    small = joint.proposals_of(trial).exclude(kind__in=(joint.ADMITTED, DELIVERED))
    pending = [side for proposal in small.filter(state="open") for side in proposal.awaited]
    for side in sorted(set(pending)):
        count = pending.count(side)
        yield step(side, f"answers {count} proposal{'s' * (count > 1)}", "Answer", "runs")
    yield from _condition_steps(trial)
    verdict = Verdict(trial.evaluation.verdict) if trial.evaluation else None
    if standings:
        yield from tranche_steps(standings)
        verdict = open_verdict(standings)
    elif proposed := latest_decision(trial, "open"):
        yield from to_sign_decision(proposed)
        return
    elif settled:
        yield from after_decision(
            trial, {settled.outcome, *settled.proposal.content["nodes"].values()}
        )
        return
    evaluation = trial.evaluation
    if evaluation and verdict and not (trial.is_scheduled or trial.is_evaluating):
        if any(Reason.NOT_ATTESTED in one.reasons for one in evaluation.brief.requirements):
            yield step(None, "answers the plan's questions", "See the questions", "workload")
        for stage in _unapproved(trial):
            what = f"proposes to approve the disruptive test “{stage_title(stage)}” before it runs"
            yield step(None, what, "Propose the approval", "approve", stage)
        then = evaluation.brief.if_admitted
        if admitting and then and verdict is Verdict.INSUFFICIENT and then.verdict != verdict:
            # Nobody is asked for evidence that only waits to be admitted.
            return
        for side, titles in sorted(evaluation.owed.items()):
            yield step(
                side,
                f"still owes {name_some([f'“{t}”' for t in titles], 3)}",
                "See what is owed",
                "artifacts",
            )
        culprits = [] if trial.parent_id else evaluation.brief.unrepaired
        for culprit in culprits[:3]:
            what = f"mends {culprit.name}, records the repair and repeats the test"
            url = repair_url(trial, culprit)
            mender = Side.CUSTOMER if trial.alone_with else Side.SUPPLIER
            yield Step(mender, what, "Record the repair", url)
        if verdict is Verdict.FAIL:
            yield step(
                Side.SUPPLIER,
                "answers each finding, repairs what failed and tests it again",
                "See the findings",
                "findings",
            )
        elif verdict is Verdict.INSUFFICIENT and not (evaluation.owed or culprits):
            yield step(
                Side.SUPPLIER, "supplies the evidence that is listed below", "Add a run", "new-run"
            )
        if verdict is not Verdict.INSUFFICIENT and not (trial.parent_id or standings):
            what = (
                "proposes the decision"
                if verdict.passes
                else "may propose a decision on the evidence as it stands"
            )
            url = reverse("propose-decision", args=[trial.id])
            yield Step(
                None,
                what,
                "Propose the decision",
                url,
                role=Role.SIGNATORY,
                is_optional=not verdict.passes,
            )
