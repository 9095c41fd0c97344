"""The whole way from a delivery's path to its answer."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from evidence.errors import UnreadableOutput
from evidence.inspection import lacks
from evidence.inspection.answer import Answer, Sign, Status
from evidence.inspection.breaches import breaches
from evidence.inspection.comparisons import comparisons
from evidence.inspection.copies import copies
from evidence.inspection.delivery import DeliveredFile, Delivery
from evidence.inspection.examining import examine
from evidence.inspection.hardware import UNKNOWN
from evidence.inspection.signs import signs_of, statuses
from evidence.inspection.sorting import sort_delivery
from evidence.inspection.stages import STAGE_OF_FORMAT
from evidence.inspection.unshown import not_shown
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription
from evidence.runs.folder import Run
from evidence.workers import ALONE, Workers


@dataclass(frozen=True)
class Inspected:
    answer: Answer
    #: Judging `delivery.runs` against it gives the answer's signs.
    plan: Plan
    delivery: Delivery


def inspect(
    path: Path,
    workdir: Path,
    *,
    corrections: Mapping[str, str] | None = None,
    workers: Workers = ALONE,
) -> Inspected:
    """Leaves the runs in `workdir`. Raises an EvidenceError if nothing can be read."""
    delivery = sort_delivery(path, workdir, corrections=corrections, workers=workers)
    if not delivery.nodes and not any(file.formats for file in delivery.files):
        causes = [f"{file.path}: {file.remark}" for file in delivery.files[:3] if file.remark]
        what = "no file in it could be read as a known tool's output."
        raise UnreadableOutput("\n  ".join([f"{path}: {what}", *causes]))
    return _answer_for(delivery, workers)


def _answer_for(delivery: Delivery, workers: Workers) -> Inspected:
    examination = examine(delivery.nodes, delivery.runs, workers)
    findings = (
        *breaches(examination),
        *lacks.on_files(examination, delivery.doubts),
        *copies(examination),
        *lacks.against_peers(examination),
    )
    found = list(signs_of(findings, delivery))
    signs = [sign for sign in found if sign.node]
    nodes = statuses(delivery.nodes, signs)
    place = {node: (status.rank, number) for number, (node, status) in enumerate(nodes.items())}
    signs.sort(key=lambda sign: place[sign.node])
    unplaced = [*(sign for sign in found if not sign.node), *_in_unplaced_files(delivery, workers)]
    said = {sign.file: sign.text for sign in reversed(unplaced)}
    answer = Answer(
        sentence=_sentence(nodes, unplaced),
        nodes=nodes,
        hardware={
            node: "" if group.name == UNKNOWN else group.name
            for node, group in examination.hardware_of.items()
        },
        signs=(*signs, *unplaced),
        not_shown=tuple(not_shown(examination)),
        comparisons=tuple(comparisons(examination)),
        files=tuple(
            replace(file, remark=f"{said[file.path]} {file.remark}") if file.path in said else file
            for file in delivery.files
        ),
    )
    return Inspected(answer, examination.plan, delivery)


def _in_unplaced_files(delivery: Delivery, workers: Workers) -> Iterator[Sign]:
    """Each is judged as a node of its own, on what needs no peers."""
    files = [file for file in delivery.files if file.formats and not file.nodes]
    if not files:
        return
    named = {f"file-{number}": file for number, file in enumerate(files)}
    runs = [run for name, file in named.items() for run in _runs_of(name, file, delivery)]
    examination = examine(list(named), runs, workers, as_peers=False)
    origins = {(run.folder, "file"): named[run.description.hosts[0]].path for run in runs}
    findings = (*breaches(examination), *lacks.on_files(examination, ()))
    signs = signs_of(findings, replace(delivery, origins=origins))
    for sign in sorted(signs, key=lambda sign: sign.severity.rank):
        yield sign.model_copy(update={"node": "", "requirement": ""})


def _runs_of(node: str, file: DeliveredFile, delivery: Delivery) -> Iterator[Run]:
    for stage in dict.fromkeys(STAGE_OF_FORMAT[format] for format in file.formats):
        # With no end, it holds every time that the file prints.
        description = RunDescription.model_construct(
            id=f"{stage}-{node}",
            stage=stage,
            node=node,
            started=datetime(1970, 1, 1, tzinfo=UTC),
            status="running",
        )
        yield Run(description, {"file": delivery.stored[file.path]}, description.id)


def _sentence(nodes: Mapping[str, Status], unplaced: Sequence[Sign]) -> str:
    """`3 of 12 servers are faulty, 1 is suspect and 2 have incomplete results.`"""
    counts, total = Counter(nodes.values()), len(nodes)
    forms = {
        Status.FAULTY: ("is faulty", "are faulty"),
        Status.SUSPECT: ("is suspect", "are suspect"),
        Status.INCOMPLETE: ("has incomplete results", "have incomplete results"),
    }
    clauses = [f"{counts[s]:,} {words[counts[s] > 1]}" for s, words in forms.items() if counts[s]]
    if not nodes:
        sentence = "No file says which server it is from."
    elif not clauses:
        whom = "the server" if total == 1 else f"any of the {total:,} servers"
        sentence = f"No fault was found in {whom}."
    elif total == 1:
        sentence = f"The server {clauses[0].removeprefix('1 ')}."
    else:
        clauses[0] = re.sub(" ", f" of {total:,} servers ", clauses[0], count=1)
        sentence = " and ".join(filter(None, (", ".join(clauses[:-1]), clauses[-1]))) + "."
    bad = {sign.file for sign in unplaced if sign.severity is not Status.INCOMPLETE}
    if not bad:
        return sentence
    files = "1 file shows" if len(bad) == 1 else f"{len(bad):,} files show"
    return f"{files} a fault, but not which server has it. {sentence}".replace(
        "No fault", "No other fault"
    )
