"""A repair that a later inventory contradicts is a finding, for as long as it does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import partial

from acceptance.notices.gathering import gather
from acceptance.notices.models import News
from acceptance.review.models import Finding
from acceptance.review.services.finding_changes import Change, add, resolve, tell
from acceptance.trials.inventories import catch_up, inventory_around
from acceptance.trials.models import Evaluation, Trial
from evidence.runs.record import Repair
from evidence.serials.repairs import contradictions


def follow_repairs(
    trial: Trial, evaluation: Evaluation, recorded: Sequence[Repair]
) -> Iterator[Change]:
    repairs = [one for one in recorded if one.parts]
    if not repairs:
        return
    catch_up(evaluation)
    inventory = inventory_around(evaluation, repairs)
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for repair in repairs:
        when = f"{repair.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        title = f"The inventory contradicts the repair of {repair.node} at {when}"
        found[title, repair.node] += contradictions(inventory, repair, repairs)
    kind = Finding.Kind.REPAIR
    standing = {f.title: f for f in trial.findings.filter(kind=kind, resolved_at=None)}
    for (title, node), sentences in found.items():
        summary, finding = " ".join(sentences), standing.get(title)
        if finding is None and summary:
            new = Finding(trial=trial, kind=kind, title=title, summary=summary, nodes=[node])
            yield partial(_raise, new)
        elif finding and not summary:
            resolution = "The inventory and the recorded repairs now agree."
            yield partial(resolve, finding, resolution, nodes=finding.nodes)
        elif finding and finding.summary != summary:
            yield partial(_reword, finding, summary)


def _raise(finding: Finding) -> None:
    add(finding)
    gather(finding.trial_id, News.Kind.FINDING, finding.id)
    words = f"Raised {finding}: {finding.title}. {finding.summary}"
    tell(finding, "raised", words, nodes=finding.nodes)


def _reword(finding: Finding, summary: str) -> None:
    finding.summary = summary
    finding.save(update_fields=["summary"])
    tell(finding, "updated", f"Finding {finding.number} now reads: {summary}", nodes=finding.nodes)
