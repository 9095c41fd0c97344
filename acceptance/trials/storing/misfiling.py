"""What people and programs are told when a run seems to be filed in the wrong place."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from acceptance.trials.models import PlanVersion
from acceptance.trials.storing.examining import better_stages_for
from acceptance.trials.storing.files import Upload
from evidence.admission.files import snapshot_of
from evidence.admission.misfiling import unknown_nodes
from evidence.documents.canonical import digest
from evidence.hosts import name_some
from evidence.plan.schema import Plan
from evidence.plan.wording import stage_title, title_and_id
from evidence.runs.description import RunDescription

#: A person waits while this much of a run is read, smallest files first.
_MOST_READ_BYTES = 8 * 2**20
_MOST_READ_BYTES_OF_AN_IMPORT = 32 * 2**20
#: Of a larger import's runs that look alike, the rest are read only if the first raises a question.
_FEW_RUNS = 20
_MOST_QUESTIONS = 50

RunWithFiles = tuple[RunDescription, Sequence[Upload]]


def digest_of(questions: list[str]) -> str:
    """A tick answers only the questions that it stood under."""
    return digest({"questions": questions})


def questions_on_nodes(plan: Plan, run: RunDescription) -> list[str]:
    if run.stage not in plan.stages:
        return []
    hosts = list(run.hosts)
    if plan.stages[run.stage].per == "node_pair":
        hosts += (run.labels[end] for end in ("src", "dst") if end in run.labels)
    words = unknown_nodes(plan, run.stage, hosts)
    return [words] if words else []


def questions_on_stage(
    version: PlanVersion, run: RunDescription, uploads: Sequence[Upload]
) -> list[str]:
    """Raises NotYet in a web request, if no worker has read the files in time."""
    if run.stage not in version.plan.stages:
        return []
    files = [upload.blob for upload in _worth_reading(uploads)]
    return [
        f"The files fit stage {_named(stage)} better than {_named(run.stage)}: "
        f"they report {name_some(list(map(title_and_id, found)))}."
        for stage, found in better_stages_for(version, run.stage, files).items()
    ]


def questions_about_all(version: PlanVersion, runs: Sequence[RunWithFiles]) -> list[str]:
    """Each question once, with the runs that it is about."""
    asked: dict[str, list[str]] = {}
    for name, question in (*_on_all_stages(version, runs), *_on_all_nodes(version.plan, runs)):
        asked.setdefault(question, []).append(name)
    questions = sorted(f"{name_some(sorted(names))}: {words}" for words, names in asked.items())
    if (more := len(questions) - _MOST_QUESTIONS) > 0:
        return [*questions[:_MOST_QUESTIONS], f"And {more:,} more of this kind."]
    return questions


def _on_all_nodes(plan: Plan, runs: Sequence[RunWithFiles]) -> Iterator[tuple[str, str]]:
    return ((run.id, words) for run, _ in runs for words in questions_on_nodes(plan, run))


def _on_all_stages(version: PlanVersion, runs: Sequence[RunWithFiles]) -> Iterator[tuple[str, str]]:
    read_bytes, fitting = 0, set()
    for run, uploads in sorted(runs, key=lambda one: _bytes_to_read(one[1])):
        size = _bytes_to_read(uploads)
        names = frozenset(re.sub(r"\d+", "", upload.path) for upload in _worth_reading(uploads))
        look = (run.stage, names, size.bit_length() // 2)
        if look in fitting and len(runs) > _FEW_RUNS:
            continue
        if (read_bytes := read_bytes + size) > _MOST_READ_BYTES_OF_AN_IMPORT:
            return
        if not (questions := questions_on_stage(version, run, uploads)):
            fitting.add(look)
        yield from ((run.id, words) for words in questions)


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
