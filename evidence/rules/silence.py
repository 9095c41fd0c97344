"""Silence is not a pass: which files can show that an event did not happen."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from evidence.formats import FORMATS
from evidence.hosts import name_some
from evidence.rules import counting
from evidence.rules.figures import Figure, Gap, Point, Reason, Source
from evidence.rules.metrics import TOOL_ERROR, is_watched
from evidence.rules.outputs import Output
from evidence.rules.series import Series, gather
from evidence.rules.subjects import Owner, Subjects
from evidence.rules.timing import Window


class Witnesses:
    """The outputs of one run that would have shown the counted metric."""

    def __init__(self, subjects: Subjects, window: Window, outputs: Sequence[Output]) -> None:
        self._subjects = subjects
        self._window = window
        self._metric = subjects.requirement.metric
        self._logs: list[tuple[str, Output]] = []
        #: Logs that say that they are not whole, as when `dmesg` was denied.
        self._refused: dict[str, tuple[str, Source]] = {}
        self._watching = [output for output in outputs if self._is_log(output)]
        for output in outputs:
            node = subjects.ids.node(output, None)
            if node is None or not self._watches(output):
                continue
            refusal = None if self._metric == TOOL_ERROR else _refusal(output)
            if refusal is None:
                self._logs.append((node, output))
            elif output.snapshot != "before":
                self._refused[node] = refusal

    @property
    def logged_before(self) -> set[str]:
        return {node for node, log in self._logs if log.snapshot == "before"}

    @property
    def files(self) -> set[str]:
        return {log.file for _, log in self._logs} | {log.file for log in self._watching}

    def zeros(
        self, series: Sequence[Series], counted: Sequence[Figure]
    ) -> tuple[list[Figure], list[Gap]]:
        """A count of 0 for each subject whose silence is on record, and the nodes with none."""
        subjects = self._subjects
        logs = {node: log for node, log in self._logs if log.snapshot != "before"}
        silent = {owner: log for node, log in logs.items() for owner in subjects.watched_by(node)}
        for one in series:
            # A table that lists other values of the metric would have listed these too.
            # A log that is cut off or filtered would not.
            owner = subjects.owner(one)
            tables = [output for output in one.readings.outputs if not self._is_log(output)]
            if owner and owner.tied and tables and one.readings.known.any():
                silent.setdefault(owner, tables[0])
                logs.setdefault(one.node or "", tables[0])
        if subjects.requirement.each == "run" and logs:
            silent.setdefault(subjects.whole_run(), next(iter(logs.values())))
        present = {figure.subject for figure in counted if figure.tied}
        by_subject = {owner.subject: (owner, log) for owner, log in silent.items()}
        zeros = [_zero(*pair) for subject, pair in by_subject.items() if subject not in present]
        unlogged = [node for node in subjects.chosen_nodes if node not in logs]
        gaps = [*self._unlogged(unlogged, bool(counted or zeros)), *self._unnamed_incidents()]
        return zeros, gaps

    def _is_log(self, output: Output) -> bool:
        reader = FORMATS.get(output.section.format)
        return reader is not None and self._metric in reader.watches

    def _watches(self, output: Output) -> bool:
        reader = FORMATS.get(output.section.format)
        if self._metric == TOOL_ERROR:
            return reader is not None and TOOL_ERROR in reader.metrics
        return self._metric in output.section.watches

    def _unlogged(self, nodes: Sequence[str], any_figure: bool) -> Iterator[Gap]:
        for node in (node for node in nodes if node in self._refused):
            text, source = self._refused[node]
            what = f"the log of {node} cannot show that nothing happened ({text})"
            yield Gap(Reason.TOOL_FAILURE, what, (node,), source)
        # Other metrics are not kept node by node. With no figure at all, the caller says so.
        if nodes and any_figure and (is_watched(self._metric) or self._metric == TOOL_ERROR):
            what = f"no whole file from {name_some(nodes)} would have shown {self._metric}"
            yield Gap(Reason.NO_DATA, what, tuple(nodes))

    def _unnamed_incidents(self) -> Iterator[Gap]:
        """Something happened in the run that the log gives no code for, so no count holds it."""
        errors = self._subjects.requirement.model_copy(update={"metric": TOOL_ERROR})
        series = gather(errors, self._window.run, self._watching, self._subjects.ids)
        incidents = [one for one in series if "message" in one.labels]
        for one in counting.new_events(incidents, self._window, self.logged_before):
            if len(one.readings):
                nodes = (one.node,) if one.node else self._subjects.nodes
                what = f"the log reports an error ({one.readings.values[0]})"
                yield Gap(Reason.TOOL_FAILURE, what, nodes, one.readings.source(0))


def _refusal(output: Output) -> tuple[str, Source] | None:
    """An error of the command that printed the log, rather than a line of the log itself."""
    for batch in output.batches(TOOL_ERROR):
        if len(batch) and "message" not in batch.labels:
            return str(batch.values[0])[:200], output.source(int(batch.lines[0]))
    return None


def _zero(owner: Owner, log: Output) -> Figure:
    points = (Point(log.source(), Fraction()),)
    return Figure(owner.subject, owner.name, (), owner.nodes, points, Fraction(), cards=owner.cards)
