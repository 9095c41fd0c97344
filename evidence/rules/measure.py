"""Measures one requirement in one run: a figure for each subject, and what is lacking."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

from evidence.documents.model import nearest
from evidence.formats import FORMATS
from evidence.hosts import name_some
from evidence.rules import counting, derived
from evidence.rules.cards import CARD_LABELS, named_card
from evidence.rules.figures import Card, Figure, Gap, Reason, Source, Split
from evidence.rules.gridding import gridded
from evidence.rules.metrics import (
    PART_FACTS,
    TOOL_ERROR,
    formats_reporting,
    is_event,
    reports_faults,
    self_checks,
)
from evidence.rules.outputs import Output, RunFiles, snapshot_of
from evidence.rules.reduction import Reduction, reduce_values, told_once
from evidence.rules.series import Series, as_text, gather, is_whole_test_status
from evidence.rules.silence import Witnesses
from evidence.rules.subjects import Owner, Subjects, subject_labels
from evidence.rules.summary import Measurement
from evidence.rules.timing import Window
from evidence.rules.tool_failure import complaints_about


class Measurer:
    def __init__(self, subjects: Subjects, window: Window, files: RunFiles) -> None:
        self._subjects = subjects
        self._window = window
        self._gridded = gridded(subjects, files)
        self._files = files = self._gridded.files if self._gridded else files
        self._requirement = subjects.requirement
        self._metric = subjects.requirement.metric
        self._ids = subjects.ids
        self._complaints = list(complaints_about(self._metric, files.outputs, self._ids))
        self._outputs = [output for output in files.outputs if self._is_readable(output)]
        self._witnesses = Witnesses(subjects, window, self._outputs)
        self._gaps: list[Gap] = []
        #: Readings that lay outside the run.
        self._notes: list[str] = []

    def measure(self) -> Measurement:
        series = self._in_scope(
            gather(self._requirement, self._window.run, self._outputs, self._ids)
        )
        chosen = self._without_substituted([one for one in series if self._is_chosen(one)])
        groups: dict[tuple[Owner, Split], list[Series]] = defaultdict(list)
        for one in chosen:
            if placed := self._place(one):
                groups[placed].append(one)
        figures = [self._figure(owner, split, own) for (owner, split), own in groups.items()]
        files = {output.file for one in chosen for output in one.readings.outputs}
        if self._requirement.statistic == "count":
            zeros, unlogged = self._witnesses.zeros(series, figures)
            figures += zeros
            self._gaps += (*unlogged, *self._unlabelled(series))
            files |= self._witnesses.files
        else:
            self._gaps += self._gridded.gaps if self._gridded else self._missing_labels(groups)
        grid = self._gridded.grid if self._gridded else None
        files |= {grid.source.file} if grid else set()
        if not chosen and not grid and self._subjects.is_about_others(self._window.run.labels):
            return Measurement(tuple(figures), (), ())
        if figures or grid:
            in_grid = compress(grid.nodes, grid.present.sum(axis=1)) if grid else ()
            self._gaps += self._subjects.missing(figures, in_grid)
        else:
            self._gaps += self._nothing_found(series)
        if damage := list(self._damage()):
            figures = [replace(figure, sound=False) for figure in figures]
            grid = grid and replace(grid, sound=False)
        gaps = dict.fromkeys((*self._gaps, *damage))
        notes = dict.fromkeys((*self._notes, *self._warnings(files)))
        return Measurement(tuple(figures), tuple(gaps), tuple(notes), grid)

    @property
    def _reads_snapshots(self) -> bool:
        statistic = self._requirement.statistic
        return statistic == "increase" or (statistic == "count" and is_event(self._metric))

    def _is_readable(self, output: Output) -> bool:
        reader = FORMATS.get(output.section.format)
        # A log names a card when it fails. That identifies it, but is no sign that it is present.
        if reader and reader.watches and self._metric not in (*reader.watches, TOOL_ERROR):
            return False
        return self._reads_snapshots or output.snapshot is None

    def _in_scope(self, series: list[Series]) -> list[Series]:
        """Each series cut to the run, with a node's own status given to each of its cards."""
        window, statistic = self._window, self._requirement.statistic
        if statistic == "increase":
            kept = [counting.counter_readings(one, window) for one in series]
            pairs = zip(series, kept, strict=True)
            self._notes += window.ignored([one for one, left in pairs if not len(left.readings)])
        elif statistic == "count":
            before = self._witnesses.logged_before
            kept = counting.new_events(series, window, before)
            self._notes += window.ignored(
                [o for o in series if not o.snapshot or o.node not in before]
            )
        else:
            kept = [window.inside(one) for one in series]
            self._notes += window.ignored(series)
        return [each for one in kept if len(one.readings) for each in self._for_all_cards(one)]

    def _for_all_cards(self, series: Series) -> list[Series]:
        whole = self._requirement.subjects == "gpu" and is_whole_test_status(self._metric, series)
        cards = self._subjects.all_cards(series.node) if whole and series.node else []
        return [replace(series, card=card) for card in cards] or [series]

    def _without_substituted(self, series: list[Series]) -> list[Series]:
        """A skipped test gives way to the agreed substitute's result for the same card and test."""
        tool = self._requirement.substitute

        def test(one: Series) -> tuple[object, ...]:
            return (*one.identity[:2], as_text(one.labels.get("test", "")))

        def is_skipped(one: Series) -> bool:
            return all(as_text(value) == "skip" for value in one.readings.values)

        if not tool:
            return series
        stood_in = {test(one) for one in series if one.has("tool", tool) and not is_skipped(one)}
        return [one for one in series if not (test(one) in stood_in and is_skipped(one))]

    def _is_chosen(self, series: Series) -> bool:
        return all(
            any(series.has(name, value) or self._may_be(series, name, value) for value in values)
            for name, values in self._requirement.where.items()
        )

    def _may_be(self, series: Series, name: str, wanted: str) -> bool:
        """An error that cannot be traced to a card or node may be about the chosen one."""
        if not reports_faults(self._metric):
            return False
        if name in CARD_LABELS and series.card:
            card, chosen = series.card, named_card(wanted) or Card(index=wanted)
            return not any(
                getattr(card, kind) and getattr(chosen, kind) for kind in vars(chosen)
            ) and self._metric.startswith("kernel.")
        return name in subject_labels(self._requirement) and series.label(name) is None

    def _place(self, series: Series) -> tuple[Owner, Split] | None:
        owner = self._subjects.owner(series)
        if owner and self._subjects.is_bystander(series):
            # An idle neighbour's clocks are not this run's result, but its errors are real.
            owner = self._subjects.untied(series) if reports_faults(self._metric) else None
        split = tuple((name, series.label(name) or "") for name in self._requirement.by)
        if owner and split and not any(text for _, text in split):
            owner = replace(owner, tied=False)
        return (owner, split) if owner else None

    def _figure(self, owner: Owner, split: Split, series: list[Series]) -> Figure:
        result = Reduction()
        series, devices = self._for_the_job(series)
        self._reduce(series, result)
        if devices > 1:
            result.multiply(devices)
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
            detail=f"a GPU's throughput × {devices} GPUs" * (devices > 1),
        )

    def _for_the_job(self, series: list[Series]) -> tuple[list[Series], int]:
        """The job's own throughput where it is reported, else a device's and their number."""
        rule, plan = self._requirement, self._subjects.plan
        is_the_jobs = rule.each == "run" and "per" not in (*rule.where, *rule.by)
        if (
            not is_the_jobs
            or rule.metric != "train.throughput"
            or rule.statistic in ("sum", "count")
        ):
            return series, 1
        if whole := [one for one in series if as_text(one.labels.get("per")) != "gpu"]:
            return whole, 1
        return series, max(plan.gpus_in(self._subjects.stage), 1) * len(self._subjects.nodes)

    def _reduce(self, series: list[Series], result: Reduction) -> None:
        if self._metric in PART_FACTS and self._requirement.statistic in ("count", "sum"):
            series = told_once(series)
        reducers = {"count": counting.count, "increase": counting.increase}
        reducers.get(self._requirement.statistic, reduce_values)(series, self._window, result)

    def _unlabelled(self, series: Sequence[Series]) -> Iterator[Gap]:
        """Choosing by a label that no event has would count none of them, whatever happened."""
        for name in self._requirement.where:
            unknown = all(one.label(name) is None for one in series)
            if series and unknown and not any(map(self._is_chosen, series)):
                what = f"{self._metric} is reported, but with no label `{name}` to choose by"
                source = series[0].readings.source(0)
                yield Gap(Reason.MISSING_SUBJECT, what, self._subjects.nodes, source)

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
            if any(out.batches(metric) for out in self._outputs) or self._witnesses.files:
                what = f"no whole file from the run's own nodes would have shown {metric}"
            elif metric in reported:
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
        is_derived = self._metric.startswith(derived.FAMILY)
        metrics = derived.INPUTS if is_derived else (self._metric, *self_checks(self._metric))
        for damage in self._files.damage:
            seen = (
                is_derived
                or self._reads_snapshots
                or snapshot_of(damage.file.split("/")[:-1]) is None
            )
            if seen and damage.may_hold(metrics):
                what = f"{damage.file} could not be read: {damage.cause}"
                yield Gap(Reason.DAMAGED_FILE, what, self._subjects.nodes, Source(damage.file))

    def _warnings(self, files: set[str]) -> Iterator[str]:
        """The warnings on these files, and on cut-off ones whose lost part may hold the metric."""
        cut = {
            output.file
            for output in self._outputs
            if output.section.cut_off
            and (
                output.batches(self._metric)
                or output.section.format in formats_reporting(self._metric)
            )
        }
        for file in self._files.summaries:
            if file.path in files or file.path in cut:
                yield from (f"{file.path}: {warning}" for warning in file.warnings)
