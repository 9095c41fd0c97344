"""The page that people open in an unpacked archive."""

from collections.abc import Mapping
from dataclasses import replace

from django.template.loader import render_to_string

from acceptance.common import zones
from acceptance.review.models import Decision
from acceptance.review.reports import report_content
from acceptance.review.reports.certificate_page import ON_SCREEN
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.archive.listing import Listing

#: Of a larger archive, the page names the runs' folders and not each of their files.
_MOST_LINKS = 5_000


@zones.reading_in("UTC")
def index_page(decision: Decision, listing: Listing, run_folders: Mapping[str, str]) -> str:
    """`run_folders` has each run's, by the digest of its manifest."""
    folders: dict[str, dict[str, None]] = {}
    for name, _, _ in listing:
        parts = name.split("/")
        depth = parts.index("runs") + 2 if "runs" in parts[:3] else 1
        if listing.count > _MOST_LINKS and (depth > 1 or parts[0] == "restricted"):
            depth = max(depth - 1, 1)
            name = "/".join(parts[: depth + 1]) + ("/" if len(parts) > depth + 1 else "")
        folders.setdefault("/".join(parts[: min(depth, len(parts) - 1)]), {})[name] = None
    manifests = Snapshot.of(decision.evaluation).manifests
    places = {name: f"runs/{run_folders[own]}/" for name, own in manifests.items()}
    context = report_content.heading(decision.evaluation, decision)
    context |= {"kind": "Archive", "sheet": replace(context["sheet"], room=ON_SCREEN)}
    return render_to_string(
        "report/index.html", context | {"folders": folders.items(), "places": places}
    )
