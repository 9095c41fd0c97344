"""Measures one requirement in one run: a figure for each subject, and what is lacking."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from evidence.documents.model import nearest
from evidence.formats import FORMATS
from evidence.hosts import name_some
from evidence.rules import counting
from evidence.rules.metrics import TOOL_ERROR, formats_reporting, is_event, reports_faults
from evidence.rules.outputs import Output, RunFiles
from evidence.rules.reduction import Reduction, reduce_values
from evidence.rules.series import Series, gather, is_status
from evidence.rules.subjects import Owner, Subjects, subject_labels
from evidence.rules.summary import Figure, Gap, Measurement, Point, Reason, Source, Split
from evidence.rules.timing import Window
from evidence.rules.tool_failure import complaints_about


class Measurer:
    def __init__(self, subjects: Subjects, window: Window, files: RunFiles) -> None:
        self._subjects = subjects
        self._window = window
        self._files = files
        self._requirement = subjects.requirement
        self._metric = subjects.requirement.metric
        self._ids = subjects.ids
        self._complaints = list(complaints_about(self._metric, files.outputs, self._ids))
        self._gaps: list[Gap] = []
        self._notes: list[str] = []

    def measure(self) -> Measurement:
        series = self._in_scope(
            gather(self._requirement, self._window.run, self._readable(), self._ids)
        )
        chosen = [one for one in series if self._is_chosen(one)]
        groups: dict[tuple[Owner, Split], list[Series]] = defaultdict(list)
        for one in chosen:
            if placed := self._place(one):
                groups[placed].append(one)
        figures = [self._figure(owner, split, own) for (owner, split), own in groups.items()]
        if self._requirement.statistic == "count":
            figures += self._zeros(series, figures)
        else:
            self._gaps += self._missing_labels(groups)
        if figures:
            self._gaps += self._subjects.missing(figures)
        else:
            self._gaps += self._nothing_found(series)
        self._gaps += self._damage()
        self._note_warnings({output.file for one in chosen for output in one.readings.outputs})
        gaps, notes = dict.fromkeys(self._gaps), dict.fromkeys(self._notes)
        return Measurement(tuple(figures), tuple(gaps), tuple(notes))

    def _readable(self) -> list[Output]:
        statistic = self._requirement.statistic
        snapshots = statistic == "increase" or (statistic == "count" and is_event(self._metric))
        return [output for output in self._files.outputs if snapshots or output.snapshot is None]

    def _in_scope(self, series: list[Series]) -> list[Series]:
        """Each series cut to the run, with a node's own status given to each of its cards."""
        window, statistic = self._window, self._requirement.statistic
        if statistic == "increase":
            kept = [counting.counter_readings(one, window) for one in series]
            pairs = zip(series, kept, strict=True)
            self._notes += window.ignored([one for one, left in pairs if not len(left.readings)])
        elif statistic == "count":
            before = {node for node, log in self._logs(("before",))}
            kept = counting.new_events(series, window, before)
            self._notes += window.ignored(
                [o for o in series if not o.snapshot or o.node not in before]
            )
        else:
            kept = [window.inside(one) for one in series]
            self._notes += window.ignored(series)
        return [each for one in kept if len(one.readings) for each in self._for_all_cards(one)]

    def _for_all_cards(self, series: Series) -> list[Series]:
        if self._requirement.subjects != "gpu" or series.card or not series.node:
            return [series]
        cards = self._subjects.all_cards(series.node) if is_status(series) else []
        return [replace(series, card=card) for card in cards] or [series]

    def _is_chosen(self, series: Series) -> bool:
        for name, values in self._requirement.where.items():
            # An event that names no card or node may be about a chosen one.
            unnamed = name in subject_labels(self._requirement) and series.label(name) is None
            if not (unnamed and reports_faults(self._metric)) and not any(
                series.has(name, v) for v in values
            ):
                return False
        return True

    def _place(self, series: Series) -> tuple[Owner, Split] | None:
        owner = self._subjects.owner(series)
        if owner and self._subjects.is_bystander(series):
            # An idle neighbour's clocks are not this run's result, but its errors are real.
            owner = self._subjects.untied(series) if reports_faults(self._metric) else None
        split = tuple((name, series.label(name) or "") for name in self._requirement.by)
        if owner and not all(text for _, text in split):
            owner = replace(owner, tied=False)
        return (owner, split) if owner else None

    def _figure(self, owner: Owner, split: Split, series: list[Series]) -> Figure:
        result = Reduction()
        reducers = {"count": counting.count, "increase": counting.increase}
        reducers.get(self._requirement.statistic, reduce_values)(series, self._window, result)
        name = owner.name + "".join(f", {label} {text}" for label, text in split if text)
        for reason, (what, source) in result.lacks.items():
            if owner.tied:
                self._gaps.append(Gap(reason, f"{name}: {what}", owner.nodes, source))
        sound = not result.lacks
        for complaint in self._complaints:
            if any(map(complaint.concerns, series)):
                result.warned |= complaint.is_warning
                if not complaint.is_warning:
                    sound = False
                    what = f"the tool reports its own failure ({complaint.text})"
                    self._gaps.append(Gap(Reason.TOOL_FAILURE, what, owner.nodes, complaint.source))
        points = tuple(result.points)
        return Figure(
            owner.subject,
            name,
            split,
            owner.nodes,
            points,
            result.typical,
            result.unit,
            result.typical_source,
            tied=owner.tied,
            sound=sound,
            warned=result.warned,
            cards=owner.cards,
        )

    def _logs(self, snapshots: Sequence[str | None]) -> Iterator[tuple[str, Output]]:
        """Each output that would have shown the event, with its node."""
        for output in self._readable():
            reader = FORMATS.get(output.section.format)
            tool_errors = self._metric == TOOL_ERROR and reader and TOOL_ERROR in reader.metrics
            watches = self._metric in output.section.watches or tool_errors
            if watches and output.snapshot in snapshots and (node := self._ids.node(output, None)):
                yield node, output

    def _zeros(self, series: list[Series], counted: list[Figure]) -> list[Figure]:
        """A count of 0 for each subject whose silence is on record."""
        logs = dict(self._logs((None, "after")))
        self._note_warnings({log.file for log in logs.values()})
        silent = {o: log for node, log in logs.items() for o in self._subjects.watched_by(node)}
        for one in series:
            # A table that lists other values of the metric would have listed these too.
            owner = self._subjects.owner(one)
            if owner and owner.tied and one.readings.known.any():
                silent.setdefault(owner, one.readings.outputs[0])
                logs.setdefault(one.node or "", one.readings.outputs[0])
        if self._requirement.each == "run" and logs:
            silent.setdefault(self._subjects.whole_run(), next(iter(logs.values())))
        unlogged = tuple(node for node in self._subjects.nodes if node not in logs)
        if (
            unlogged
            and (counted or silent)
            and self._requirement.each not in ("node_pair", "gpu_pair")
            and "node" not in self._requirement.where
        ):
            what = f"no file from {name_some(unlogged)} would have shown {self._metric}"
            self._gaps.append(Gap(Reason.NO_DATA, what, unlogged))
        present = {figure.subject for figure in counted if figure.tied}
        return [
            Figure(
                o.subject,
                o.name,
                (),
                o.nodes,
                (Point(log.source(), Fraction()),),
                Fraction(),
                cards=o.cards,
            )
            for o, log in {owner.subject: (owner, log) for owner, log in silent.items()}.values()
            if o.subject not in present
        ]

    def _missing_labels(self, groups: dict[tuple[Owner, Split], list[Series]]) -> Iterator[Gap]:
        """Each value that `where` lists must be present for each subject."""
        requirement = self._requirement
        across_runs = requirement.by if self._window.stage.per else ()
        scopes: dict[tuple[Owner, Split, str], list[Series]] = defaultdict(list)
        for (owner, split), series in groups.items():
            for name in requirement.where.keys() - {*subject_labels(requirement), *across_runs}:
                if owner.tied:
                    scopes[owner, () if name in requirement.by else split, name] += series
        for (owner, _, name), series in scopes.items():
            values = requirement.where[name]
            if absent := [v for v in values if not any(one.has(name, v) for one in series)]:
                what = f"{owner.name}: no result for {name} {name_some(absent)}"
                yield Gap(Reason.MISSING_SUBJECT, what, owner.nodes)

    def _nothing_found(self, series: list[Series]) -> Iterator[Gap]:
        nodes, metric = self._subjects.nodes, self._metric
        if series:
            chosen = "; ".join(f"{k} {name_some(v)}" for k, v in self._requirement.where.items())
            what = (
                f"{metric} is reported, but not for {chosen or 'the subjects of this requirement'}"
            )
            yield Gap(Reason.MISSING_SUBJECT, what, nodes, series[0].readings.source(0))
        elif self._notes:
            yield Gap(Reason.NO_DATA, f"every reading of {metric} lies outside the run", nodes)
            if self._requirement.max_gap or (
                self._window.stage.duration and metric.startswith("gpu.")
            ):
                yield Gap(Reason.GAP, "no reading covers the run", nodes)
        else:
            reported = {name for file in self._files.summaries for name, _ in file.metrics}
            what = f"no file reports {metric}"
            if metric in reported:
                what += " outside before/ and after/, which are only snapshots"
            elif readers := formats_reporting(metric):
                what += f". The output of `{FORMATS[readers[0]].command}` would"
            elif suggestion := nearest(metric, reported, cutoff=0.8):
                what += f".{suggestion}"
            if len(nodes) > 1 and self._requirement.statistic == "count":
                what += ". Put each node's file in a folder named after the node"
            yield Gap(Reason.NO_DATA, what, nodes)

    def _damage(self) -> Iterator[Gap]:
        """A damaged file of a kind that reports this metric may hide a failing value."""
        for damage in self._files.damage:
            if damage.may_hold(self._metric):
                what = f"{damage.file} could not be read: {damage.cause}"
                yield Gap(Reason.DAMAGED_FILE, what, self._subjects.nodes, Source(damage.file))

    def _note_warnings(self, files: set[str]) -> None:
        for file in (file for file in self._files.summaries if file.path in files):
            self._notes += (f"{file.path}: {warning}" for warning in file.warnings)
