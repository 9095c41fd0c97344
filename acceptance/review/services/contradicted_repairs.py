"""A repair that a later inventory contradicts is a finding, for as long as it does."""

from collections import defaultdict
from datetime import UTC

from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.notices.gathering import gather
from acceptance.notices.models import News
from acceptance.review.models import Finding
from acceptance.trials.inventories import inventory_of
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.runs.record import Repair
from evidence.serials.repairs import contradictions


def follow_repairs(trial: Trial, evaluation: Evaluation) -> None:
    """Call under the trial's lock."""
    repairs = [one for one in Snapshot.of(evaluation).record.all(Repair) if one.parts]
    if not repairs:
        return
    inventory = inventory_of(evaluation)
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for repair in repairs:
        when = f"{repair.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        title = f"The inventory contradicts the repair of {repair.node} at {when}"
        found[title, repair.node] += contradictions(inventory, repair, repairs)
    standing = {
        f.title: f for f in trial.findings.filter(kind=Finding.Kind.REPAIR, resolved_at=None)
    }
    for (title, node), sentences in found.items():
        summary, finding = " ".join(sentences), standing.get(title)
        if finding is None and summary:
            number = trial.findings.count() + 1
            finding = trial.findings.create(
                number=number, kind=Finding.Kind.REPAIR, title=title, summary=summary, nodes=[node]
            )
            gather(trial.id, News.Kind.FINDING, finding.id)
            _audit(finding, "raised", f"Raised {finding}: {title}. {summary}")
        elif finding and not summary:
            finding.resolved_at = clock.now()
            finding.resolution = "The inventory and the recorded repairs now agree."
            finding.save()
            _audit(finding, "resolved", f"Closed {finding}. {finding.resolution}")
        elif finding and finding.summary != summary:
            finding.summary = summary
            finding.save()
            _audit(finding, "updated", f"Finding {finding.number} now reads: {summary}")


def _audit(finding: Finding, verb: str, words: str) -> None:
    about = {"nodes": finding.nodes, "finding": finding.number}
    audit.append(finding.trial_id, f"finding.{verb}", None, words, "", **about)
