import re
from collections import defaultdict
from typing import Any

from django.db import migrations

#: Version 0.1.0 named these events' runs and findings only in their words.
_IN_WORDS = {
    "run.files_added": r"^Added .* to (run .+)\.$",
    "run.file_released": r"^Released .* of (run .+) to both parties\.$",
    "run.identified": r"^(Run .+) names \d+ card",
    "comment.added": r"^Commented on (finding \d+):",
    **dict.fromkeys(
        ("finding.raised", "finding.updated", "finding.assessed", "finding.resolved"),
        r"^(?:\w+ )?([Ff]inding \d+)",
    ),
}
_ON_PARTS = ("repair", "equivalence", "maintenance", "rebaseline")


def _topics(action: str, summary: str, data: dict[str, Any]) -> list[str]:
    content = data.get("content", {})
    if action in _IN_WORDS:
        return re.findall(_IN_WORDS[action], summary)
    if action in ("run.registered", "run.closed"):
        return [f"run {data['run']['id']}"]
    if action == "finding.proposed":
        return [f"finding {content['number']}"]
    if action.partition(".")[0] in _ON_PARTS:
        return [f"parts of {node}" for node in data.get("nodes", ())]
    return [f"run {content['run']}"] if content.get("run") else []


def index_topics(apps: Any, _: Any) -> None:
    details, mention = apps.get_model("audit", "Detail").objects, apps.get_model("audit", "Mention")
    for chain in list(apps.get_model("audit", "Chain").objects.values_list("id", flat=True)):
        own = details.filter(event__chain=chain).order_by("event")
        #: By topic or proposal, what its latest event mentioned.
        latest: dict[str, set[str]] = defaultdict(set)
        rows = []
        for event, action, summary, data in own.values_list(
            "event", "event__action", "summary", "data"
        ).iterator():
            nodes = {node.lower()[:200] for node in data.get("nodes", ())}
            topics = {topic.lower()[:200] for topic in _topics(action, summary, data)}
            subjects = topics | {data["proposal"]} if "proposal" in data else topics
            names = topics | nodes
            for subject in subjects:
                names |= set() if nodes else latest[subject]
                latest[subject] = names
            rows += [mention(event_id=event, name=name) for name in sorted(names - nodes)]
        mention.objects.bulk_create(rows, 500)


def index_for_substrings(_: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute(
            "CREATE INDEX audit_identifiers_search ON audit_identifiers "
            "USING gin (search gin_trgm_ops)"
        )


class Migration(migrations.Migration):
    dependencies = [("audit", "0004_topics")]
    operations = [migrations.RunPython(index_for_substrings), migrations.RunPython(index_topics)]
