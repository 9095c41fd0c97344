"""What to do next about one node."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from django.urls import reverse

from acceptance.common.tags import raw_line_url
from acceptance.fleet.nodes.problems import Examined, Lack
from acceptance.review.models import Decision
from acceptance.signing.models import Proposal
from acceptance.trials.models import Trial
from acceptance.trials.repairs import repair_url
from acceptance.trials.services.joint import proposals_of
from evidence.doubts import Reason

_MENDED_BY_A_FILE = (Reason.NO_DATA, Reason.MISSING_SUBJECT, Reason.GAP, Reason.TOO_FEW_SAMPLES)


@dataclass(frozen=True)
class Step:
    words: str
    button: str
    url: str
    #: A viewer is told of it, but has no button.
    needs_an_engineer: bool = True
    #: The requirements that wait for it.
    needed_for: Sequence[str] = ()


def steps_for(trial: Trial, examined: Examined, decision: Decision | None) -> list[Step]:
    """The first is the one to take now. A node that was accepted as it stands needs none."""
    is_current = decision and decision.evaluation_id == trial.evaluation_id
    if decision and is_current and decision.outcomes[examined.node].accepts:
        return []
    lacks = (replace(_for_a_lack(examined, one), needed_for=one.titles) for one in examined.lacks)
    if any(one.doubt.reason is Reason.UNREPAIRED_CULPRIT for one in examined.lacks):
        return [next(lacks), *_of_failures(trial, examined, asks_for_repair=False), *lacks]
    return [*_of_failures(trial, examined, asks_for_repair=True), *lacks]


def _of_failures(trial: Trial, examined: Examined, *, asks_for_repair: bool) -> Iterator[Step]:
    node, failures = examined.node, examined.failures
    proposed = proposals_of(trial).filter(kind="repair", state=Proposal.State.OPEN)
    if repair := next((one for one in proposed if one.content["node"] == node), None):
        words = f"A repair of {node} is proposed, and waits for the {repair.awaited[0]} to agree."
        yield Step(words, "See the proposal", _url("runs", trial), needs_an_engineer=False)
    if not failures:
        return
    first, own = failures[0], [one for one in failures if one.fault.points_here]
    shared = (one.fault.sharing for one in failures if one.fault.sharing)
    other = next((name for one in shared for name in one.others), None)
    is_cleared = all(one.fault.sharing and one.fault.sharing.clears_it for one in failures)
    if other and not own:
        words = f"Look at {other} before anything is changed on this node."
        if is_cleared and not (first.fault.sharing and first.fault.sharing.is_of_a_search):
            words = (
                f"Nothing points to a fault here. Look at {other}. Once the cause is mended, the "
                "cluster's figure needs a new window on every node."
            )
        yield Step(words, f"Open {other}", _url("node", trial, other), needs_an_engineer=False)
    if asks_for_repair and not (repair or is_cleared):
        advice = next((one.fault.request for one in own if one.fault.request), "")
        if not advice:
            advice = "Find the cause and mend it." if own else "If the cause is here, mend it."
        if trial.is_scheduled or trial.parent:
            words = f"{advice} Then enter the work. The next round checks the node again."
            yield Step(words, "Enter maintenance", _url("maintenance", trial.parent or trial))
        else:
            words = (
                f"{re.sub(r', and repeat .*', '.', advice)} Record the repair, and then repeat "
                "the tests. Without a recorded repair, no good run outweighs this one."
            )
            yield Step(words, "Record a repair", _url("repair", trial, node=node))
    if finding := first.finding:
        words = f"Discuss the cause in finding {finding.number}, where each party takes a position."
        url = _url("finding", first.check.basis.trial, finding.number)
        yield Step(words, "Open the finding", url, needs_an_engineer=False)


def _for_a_lack(examined: Examined, lack: Lack) -> Step:
    trial, doubt, words = lack.trial, lack.doubt, lack.message
    if not doubt.stage:
        return Step(words, "See the question", _url("workload", trial), needs_an_engineer=False)
    if doubt.reason is Reason.UNREPAIRED_CULPRIT:
        if trial.parent:
            return Step(words, "Enter maintenance", _url("maintenance", trial.parent))
        for culprit in trial.evaluation.brief.unrepaired if trial.evaluation else ():
            if set(doubt.nodes) <= set(culprit.nodes) and culprit.name in doubt.message:
                return Step(words, "Record the repair", repair_url(trial, culprit))
    if doubt.reason is Reason.BEFORE_AGREEMENT:
        return Step(words, "See the earlier runs", _url("admit", trial), needs_an_engineer=False)
    if doubt.reason is Reason.ANOTHER_NODE and not doubt.run:
        # No further run would settle which of them holds the wrong file.
        return Step(words, "See the runs", _url("runs", trial), needs_an_engineer=False)
    if doubt.run and doubt.reason in _MENDED_BY_A_FILE:
        return Step(words, "Add the missing file", _url("run", trial, doubt.run) + "#add-files")
    if doubt.run:
        button = "See the file" if doubt.file else "Open the run"
        return Step(words, button, raw_line_url(doubt, trial), needs_an_engineer=False)
    url = _url("new-run", trial, stage=doubt.stage, nodes=examined.node)
    is_repaired = any(one.covers(doubt.stage) for one in examined.repairs)
    is_again = is_repaired or doubt.reason is Reason.CHANGED_SYSTEM
    return Step(words, "Repeat the stage" if is_again else "Add a run", url)


def _url(name: str, trial: Trial, *arguments: object, **query: str) -> str:
    url = reverse(name, args=[trial.id, *arguments])
    return f"{url}?{urlencode(query)}" if query else url
