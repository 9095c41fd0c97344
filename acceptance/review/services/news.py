"""One message for a trial's failed verdict, new findings and comments.

It is made only of what both parties can read on the trial's pages.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from django.db import transaction
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.text import Truncator

from acceptance.accounts.models import Organisation, User
from acceptance.common import zones
from acceptance.notices import gathering
from acceptance.notices import services as notices
from acceptance.notices.models import News
from acceptance.review.models import Finding
from acceptance.trials.models import Comment, Evaluation, Trial
from acceptance.trials.services.trials import locked_trial
from evidence.hosts import name_some
from evidence.judging.evaluation import Verdict

_MOST_LISTED, _MOST_CHARACTERS = 5, 240


@transaction.atomic
def send_news(trial_id: uuid.UUID) -> None:
    trial = locked_trial(trial_id)
    if not (news := gathering.take(trial_id)):
        return
    everything, occasion = _Bulletin.of(trial, news), f"news {news[0].id} {news[0].at} {trial.id}"
    for organisation in filter(None, (party.organisation for party in trial.parties.all())):
        everything.tell(organisation, occasion, None)
        for person in notices.people_of(organisation):
            with zones.reading_in(person.time_zone):
                own = [one for one in news if one.by_id == person.id]
                everything.without(own).tell(organisation, occasion, person)


@dataclass(frozen=True)
class _Bulletin:
    trial: Trial
    failed: Evaluation | None
    findings: list[Finding]
    comments: list[Comment]

    @classmethod
    def of(cls, trial: Trial, news: Sequence[News]) -> Self:
        """As things stand now: what was settled while it waited is no news."""
        verdict = trial.evaluation
        is_failed = verdict is not None and verdict.verdict == Verdict.FAIL
        findings = trial.findings.filter(id__in=_about(news, News.Kind.FINDING), resolved_at=None)
        comments = trial.comments.filter(id__in=_about(news, News.Kind.COMMENT))
        return cls(
            trial,
            verdict if is_failed and _about(news, News.Kind.VERDICT) else None,
            sorted(findings.defer("particulars"), key=lambda one: one.kind == Finding.Kind.GAP),
            list(comments.select_related("author")),
        )

    def without(self, news: Sequence[News]) -> "_Bulletin":
        findings, comments = _about(news, News.Kind.FINDING), _about(news, News.Kind.COMMENT)
        return _Bulletin(
            self.trial,
            self.failed,
            [one for one in self.findings if one.id not in findings],
            [one for one in self.comments if one.id not in comments],
        )

    def tell(self, organisation: Organisation, occasion: str, person: User | None) -> None:
        """Without a person, it goes to the organisation's webhooks."""
        if not (self.failed or self.findings or self.comments):
            return
        paragraphs = (
            _of_verdict(self.failed) if self.failed else "",
            _listed([_of_finding(one) for one in self.findings], "finding"),
            _listed([_of_comment(one) for one in self.comments], "comment"),
        )
        notices.tell(
            organisation,
            occasion,
            "trial.news",
            f"{self._headline()}: {self.trial.title}",
            body="\n\n".join(filter(None, paragraphs)),
            page=self._page(),
            data={
                "trial": str(self.trial.id),
                "failed": self.failed is not None,
                "findings": sorted(one.number for one in self.findings),
                "comments": len(self.comments),
            },
            emails=[person.email] if person else [],
            to_webhooks=person is None,
        )

    def _headline(self) -> str:
        counts = {"finding": len(self.findings), "comment": len(self.comments)}
        parts = [
            f"{count:,} new {noun}{pluralize(count)}" for noun, count in counts.items() if count
        ]
        if self.failed:
            return f"Failed verdict, with {name_some(parts)}" if parts else "Failed verdict"
        return name_some(parts)

    def _page(self) -> str:
        """That of the one thing that it is about, or else the trial's first."""
        topics = {str(one) for one in self.findings} | {one.topic for one in self.comments}
        if self.failed or len(topics) > 1:
            return reverse("trial", args=[self.trial.id])
        if (topic := topics.pop()) == "plan":
            return reverse("plan", args=[self.trial.id])
        return reverse("finding", args=[self.trial.id, topic.removeprefix("finding ")])


def _about(news: Sequence[News], kind: News.Kind) -> set[int]:
    return {one.about for one in news if one.kind == kind}


def _of_verdict(evaluation: Evaluation) -> str:
    verdicts = evaluation.brief.nodes
    lines = [f"As of {zones.show(evaluation.created_at)}, {evaluation.sentence}"]
    if nodes := [node for node, own in verdicts.items() if own is Verdict.FAIL]:
        of_all = f"{len(nodes):,} of {len(verdicts):,} server{pluralize(verdicts)}"
        lines.append(f"{of_all} failed: {name_some(nodes, _MOST_LISTED)}.")
    titles = [_short(one.title or one.id, 80) for one in evaluation.brief.having(Verdict.FAIL)]
    quoted = [f"“{title}”" for title in titles]
    return "\n".join((*lines, f"Not met: {name_some(quoted, _MOST_LISTED)}."))


def _of_finding(finding: Finding) -> str:
    by = f", raised by {finding.raised_by} for the {finding.party}" if finding.raised_by else ""
    heading = _short(f"Finding {finding.number}{by}: {finding.title}")
    return f"{heading}\n> {_short(finding.words)}"


def _of_comment(comment: Comment) -> str:
    topic = "the plan" if comment.topic == "plan" else comment.topic
    count = len(comment.attachments)
    files = f", with {count} file{pluralize(count)}" if count else ""
    return (
        f"{_short(comment.author.name)} commented on {topic} for the {comment.party}, "
        f"{zones.show(comment.created_at)}{files}:\n> {_short(comment.text)}"
    )


def _listed(entries: Sequence[str], noun: str) -> str:
    more = len(entries) - _MOST_LISTED
    rest = [f"And {more:,} more {noun}{pluralize(more)}."] if more > 0 else []
    return "\n\n".join((*entries[:_MOST_LISTED], *rest))


def _short(text: str, most: int = _MOST_CHARACTERS) -> str:
    """On one line, so that nobody's words can pose as the portal's."""
    return Truncator(" ".join(text.split())).chars(most)
