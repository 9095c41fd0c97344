"""Signs that a run is about to be filed in the wrong place. No verdict rests on them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import filetype

from evidence.documents.model import nearest
from evidence.errors import UnreadableOutput
from evidence.formats import read_file
from evidence.hosts import name_some
from evidence.metrics import TOOL_ERROR, family
from evidence.outputs import OutputKind, ToolOutput
from evidence.plan.schema import Plan


def unknown_nodes(plan: Plan, stage: str, hosts: Sequence[str]) -> str:
    """Says which hosts the plan does not list for this stage. Empty if there are none."""
    listed = plan.nodes_in(stage).names or plan.system.nodes.names
    known = set(listed)
    unknown = [host for host in dict.fromkeys(hosts) if plan.host_names.spelt(host) not in known]
    if not listed or not unknown:
        return ""
    return (
        f"The plan does not list {name_some(unknown)} for stage {stage}; it has "
        f"{name_some(listed)}.{nearest(unknown[0], listed) if len(listed) > 1 else ''}"
    )


def better_stages(plan: Plan, stage: str, files: Iterable[Path]) -> dict[str, list[str]]:
    """The stages that these files fit better, each with the metrics that speak for it.

    Two stages are told apart by the metrics that only one of them asks for.
    """
    if plan.stages[stage].profiled:
        return {}
    asked = _asked(plan, stage)
    rivals = {other: theirs for other in plan.stages if (theirs := _asked(plan, other)) - asked}
    outputs: list[ToolOutput] = []
    shown: set[str] = set()
    for read in _outputs(plan, files):
        outputs += read
        shown |= _metrics(read)
        rivals = {other: theirs for other, theirs in rivals.items() if not shown & (asked - theirs)}
        if not rivals or _feeds_an_analysis(plan, stage, shown):
            return {}  # whatever the other files hold
    tested = _metrics(one for one in outputs if one.kind is OutputKind.BENCHMARK)
    better = {}
    for other, theirs in rivals.items():
        # Telemetry shows more than its own stage asks for, which is no sign of a mistake.
        is_satisfied = asked & shown and asked <= theirs
        if found := (tested if is_satisfied else shown) & (theirs - asked):
            better[other] = sorted(found)
    return better


def _outputs(plan: Plan, files: Iterable[Path]) -> Iterator[Sequence[ToolOutput]]:
    """Of each file that can be read. Packed ones are slow, and come last."""
    patterns = [pattern.compiled() for pattern in plan.patterns]
    for path in sorted(files, key=filetype.is_archive):
        with suppress(UnreadableOutput):
            yield read_file(path, patterns=patterns).outputs


def _metrics(outputs: Iterable[ToolOutput]) -> set[str]:
    metrics: set[str] = set()
    for output in outputs:
        metrics |= {batch.metric for batch in output.batches if len(batch)} | output.watches
    return metrics - {TOOL_ERROR}


def _asked(plan: Plan, stage: str) -> set[str]:
    rules = (one for one in plan.requirements if stage in (*plan.stages_of(one), one.relative_to))
    return {rule.metric for rule in rules}


def _feeds_an_analysis(plan: Plan, stage: str, shown: set[str]) -> bool:
    """Such a stage's requirements name what is worked out, and not what its logs print."""
    is_analysed = any(stage in (one.stage, one.reference) for one in plan.analyses)
    return is_analysed and any(family(metric) in ("train", "serve") for metric in shown)
