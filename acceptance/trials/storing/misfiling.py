"""What people and programs are told when a run seems to be filed in the wrong place."""

from collections.abc import Sequence
from itertools import accumulate

from acceptance.common import blobs
from acceptance.trials.storing.files import Upload
from evidence.admission.files import snapshot_of
from evidence.admission.misfiling import better_stages, unknown_nodes
from evidence.hosts import name_some
from evidence.plan.schema import Plan
from evidence.plan.wording import stage_title, title_and_id
from evidence.runs.description import RunDescription

#: A person waits while this much of a run is read, smallest files first.
_MOST_READ_BYTES = 8 * 2**20
_MOST_READ_BYTES_OF_AN_IMPORT = 32 * 2**20


def questions_about(plan: Plan, run: RunDescription, uploads: Sequence[Upload]) -> list[str]:
    """What suggests that the run belongs to another stage or node."""
    if run.stage not in plan.stages:
        return []
    files = (blobs.verified_path(upload.blob.sha256) for upload in _worth_reading(uploads))
    questions = [
        f"The files fit stage {_named(stage)} better than {_named(run.stage)}: "
        f"they report {name_some(list(map(title_and_id, found)))}."
        for stage, found in better_stages(plan, run.stage, files).items()
    ]
    hosts = list(run.hosts)
    if plan.stages[run.stage].per == "node_pair":
        hosts += (run.labels[end] for end in ("src", "dst") if end in run.labels)
    if words := unknown_nodes(plan, run.stage, hosts):
        questions.append(words)
    return questions


def questions_about_all(
    plan: Plan, runs: Sequence[tuple[RunDescription, Sequence[Upload]]]
) -> list[str]:
    """Each question once, with the runs that it is about."""
    asked: dict[str, list[str]] = {}
    read_bytes = 0
    for run, uploads in sorted(runs, key=lambda one: _bytes_to_read(one[1])):
        read_bytes += _bytes_to_read(uploads)
        read = uploads if read_bytes <= _MOST_READ_BYTES_OF_AN_IMPORT else ()
        for question in questions_about(plan, run, read):
            asked.setdefault(question, []).append(run.id)
    return sorted(f"{name_some(sorted(names))}: {question}" for question, names in asked.items())


def _worth_reading(uploads: Sequence[Upload]) -> list[Upload]:
    own = sorted((u for u in uploads if not snapshot_of(u.path)), key=lambda u: u.blob.size)
    totals = accumulate(upload.blob.size for upload in own)
    return [one for one, total in zip(own, totals, strict=True) if total <= _MOST_READ_BYTES]


def _bytes_to_read(uploads: Sequence[Upload]) -> int:
    return sum(upload.blob.size for upload in _worth_reading(uploads))


def _named(stage: str) -> str:
    """Whoever uploads by the API must type the id."""
    title = stage_title(stage)
    return f"“{title}”" if title.lower() == stage else f"“{title}” (“{stage}”)"
