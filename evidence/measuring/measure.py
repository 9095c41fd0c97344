"""Measures one requirement in one run: a figure for each subject, and the doubts on them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evidence.admission.admitted import AdmittedRun, Place, Readings
from evidence.columns import Coded, Groups, combined
from evidence.documents.model import nearest
from evidence.doubts import Doubt, Reason, Source
from evidence.hosts import name_some
from evidence.measuring import counting, inheriting, reported, selection, silence, throughput
from evidence.measuring.choosing import chooses_by_value, chosen_by_value
from evidence.measuring.figures import NO_FIGURES, Figures, Flag, Measurement, Split, gathered
from evidence.measuring.parts import parts_of, told_once
from evidence.measuring.sample import Findings, Sample
from evidence.measuring.statistics import each_distinct, reduce
from evidence.measuring.subjects import Subjects
from evidence.measuring.values import in_comparable_units, numbers_and_texts
from evidence.measuring.window import Owed, Window
from evidence.metrics import Kind, metric_named
from evidence.metrics.spellings import label_key
from evidence.plan.requirement import VALUE, Requirement
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_choice

#: About so many readings are worked on at once, which bounds the memory.
_BLOCK_ROWS = 200_000


def measure_requirement(plan: Plan, rule: Requirement, run: AdmittedRun) -> Measurement:
    return Measurer(plan, rule, run).measurement()


class Measurer:
    def __init__(
        self,
        plan: Plan,
        rule: Requirement,
        run: AdmittedRun,
        owed: Owed | None = None,
        pieces: Sequence[Readings] | None = None,
    ) -> None:
        """`pieces` are measured in place of the readings that lie in the run."""
        self._rule, self._run, self._metric = rule, run, rule.metric
        self.subjects = Subjects(plan, rule, run)
        self.window = Window(rule, self.subjects.stage, run.end, owed or {})
        self.findings = Findings()
        self._doubts = inheriting.doubts_on(run, rule)
        self._inherited: list[Doubt] = []
        self._visible = selection.visible_pieces(run, rule)
        if pieces is None:
            pieces = selection.in_the_run(run, rule, self._visible)
        self._reported = [
            part for piece in pieces for part in selection.for_each_card(piece, self.subjects)
        ]
        chosen = (selection.chosen(piece, rule) for piece in self._reported)
        self._chosen, self._excepted = selection.apart_from_excepted(
            [piece for piece in chosen if piece], rule
        )
        if rule.substitute:
            self._chosen = selection.without_substituted(self._chosen, rule.substitute)

    def measurement(self) -> Measurement:
        figures = gathered(map(self._figures, self.samples()))
        absent: list[Doubt] = []
        if self._rule.excepts_subjects:
            figures = Figures.join(
                [figures, *map(self._presence, map(self._sample, self._excepted))]
            )
        if self._rule.statistic == "count":
            zeros, absent = silence.zeros(self.subjects, self._reported, figures.subjects.used())
            figures, absent = Figures.join([figures, zeros]), [*absent, *self._unlabelled()]
        if not self._chosen and self.subjects.is_about_others():
            return Measurement(figures, ())
        if len(figures):
            absent += self.subjects.missing(figures.subjects.used())
        else:
            absent += self._nothing_found()
        doubts = tuple(_said_once([*self.doubts(), *self._explained(absent)]))
        outputs = {output for piece in self._chosen for output in piece.outputs}
        cited = {Source(one.file, member=one.member) for one in figures.citations.values}
        sources = tuple(o.source for o in self._run.outputs if o in outputs or o.source in cited)
        notes, crashes = tuple(self._notes(figures)), () if len(figures) else self._crashes()
        return Measurement(figures, doubts, notes, sources, crashes=crashes)

    def _crashes(self) -> tuple[Doubt, ...]:
        """The first failure that each file reports. The others follow from it."""
        first: dict[object, Doubt] = {}
        for doubt in self._doubts:
            if doubt.reason is Reason.TOOL_FAILURE and not doubt.is_warning:
                first.setdefault(doubt.source and doubt.source.path, _as_stated(doubt))
        return tuple(first.values())

    def doubts(self) -> Iterator[Doubt]:
        """On the samples taken so far. What was not read may hide a value for any of them."""
        is_a_count = self._rule.statistic == "count"
        for doubt in self._doubts:
            if doubt.reason.hides_evidence or (is_a_count and doubt.outputs is None):
                yield from () if doubt.is_warning else [_as_stated(doubt)]
        yield from (_as_stated(one) for one in self._inherited if not one.reason.hides_evidence)
        yield from self.findings.doubts()

    def samples(self) -> Iterator[Sample]:
        """The chosen readings with their subjects, in blocks that hold whole subjects."""
        for readings in self._blocks():
            if not len(sample := self._sample(readings)):
                continue
            if self._rule.statistic != "count":
                sample = in_comparable_units(sample, self._rule)
            if throughput.is_the_jobs(self._rule):
                sample = throughput.best_reported(sample)
            sample = inheriting.with_all_cards(sample, self.subjects, self._excepted, self.findings)
            self._inherited += inheriting.inherit(sample, self._doubts, self.findings)
            yield sample

    def _sample(self, readings: Readings) -> Sample:
        subjects, parts = self.subjects.of(readings), parts_of(readings, self._rule)
        sample = Sample.of(readings, subjects, self._splits(readings), parts)
        sample = sample.take(subjects.test(lambda subject: subject is not None))
        return _untied_without_split(_without_unused_subjects(sample)) if len(sample) else sample

    def _presence(self, sample: Sample) -> Figures:
        """A row for each figure, which only shows that its subject was there."""
        values = sample.as_values(self._run.description.id)
        return values.take(sample.figures().firsts).with_role(0)

    def _blocks(self) -> Iterator[Readings]:
        each = self._rule.subjects

        def owner(place: Place) -> Any:
            return None if each in ("run", "node_pair") else place.key[: 2 if each == "gpu" else 1]

        if sum(map(len, self._chosen)) <= _BLOCK_ROWS:
            yield from [Readings.join(self._chosen)] if self._chosen else ()
            return
        owners = [piece.places.map(owner) for piece in self._chosen]
        sizes: Counter[Any] = Counter()
        for column in owners:
            sizes.update(dict(zip(column.values, np.bincount(column.codes).tolist(), strict=False)))
        starts = np.cumsum([0, *sizes.values()])[:-1] // _BLOCK_ROWS
        block_of = dict(zip(sizes, starts.tolist(), strict=True))
        blocks = [
            one.spread([block_of.get(key, -1) for key in one.values], np.int16) for one in owners
        ]
        for number in dict.fromkeys(block_of.values()):
            pairs = zip(self._chosen, blocks, strict=True)
            yield Readings.join([piece.take(block == number) for piece, block in pairs])

    def _splits(self, readings: Readings) -> Coded[Split]:
        if not self._rule.by:
            return Coded.constant((), len(readings))
        cells = combined(*(one_spelling(readings.label(name)) for name in self._rule.by))
        return cells.map(lambda texts: tuple(zip(self._rule.by, texts, strict=True)))

    def _figures(self, sample: Sample) -> Figures:
        rule, findings, run = self._rule, self.findings, self._run.description.id
        if rule.statistic == "count":
            is_chosen = chosen_by_value(sample, rule, findings)
            figures = counting.count(sample, is_chosen, self.window, run, findings)
            return self._marked(figures, sample.take(is_chosen))
        if rule.statistic == "increase":
            figures = counting.increase(sample, self.window, run, findings)
        elif rule.statistic == "share":
            unknown = ~sample.known & np.isnan(sample.seconds)
            findings.add(sample, unknown, Reason.UNAVAILABLE, "a value is unavailable")
            figures = counting.share(self._measured(sample), rule, run, findings)
        elif rule.statistic == "sum":
            is_a_fact = metric_named(rule.metric).kind is Kind.FACT
            told = told_once(sample) if is_a_fact else sample
            figures = self._statistic(counting.without_totals(told))
        else:
            figures = self._statistic(sample)
        self._note_missing_values(sample)
        return self._marked(figures, sample)

    def _measured(self, sample: Sample) -> Sample:
        """Values are chosen last, so that those left out still close a series' holes."""
        rule = self._rule
        sample = self.window.measured(sample, self.findings)
        if not chooses_by_value(rule):
            return sample
        figures, kept = sample.figures(), chosen_by_value(sample, rule, self.findings)
        what = f"no reading is left ({describe_choice(rule)})"
        emptied = figures.firsts[~figures.having(kept)]
        self.findings.add(sample, emptied, self._reason_for_nothing, what)
        return sample.take(kept)

    @property
    def _reason_for_nothing(self) -> Reason:
        return Reason.NO_DATA if self._rule.statistic == "share" else Reason.MISSING_SUBJECT

    def _statistic(self, sample: Sample) -> Figures:
        rule, findings, run = self._rule, self.findings, self._run.description.id
        parts = [NO_FIGURES]
        is_a_state = metric_named(rule.metric).kind in (Kind.FACT, Kind.STATUS)
        reported.check_directions(sample, rule, self.window.stage.command, findings)
        to_reduce, ready = reported.as_reported(sample, rule, findings)
        for part, statistic in ((to_reduce, rule.statistic), (ready, "every")):
            if not len(part):
                continue
            part = self._measured(part)
            reported.check_requests(part, rule, self._run, findings)
            if statistic == "last":
                part, statistic = self.window.last(part), "every"
            numbers, texts = numbers_and_texts(part, rule, findings)
            if throughput.is_the_jobs(rule):
                parts.append(throughput.of_the_job(numbers, self.subjects, statistic))
            elif statistic == "every" and (rule.tells_values_apart or is_a_state):
                parts.append(each_distinct(numbers.as_values(run)))
            else:
                parts.append(reduce(numbers.as_values(run), statistic))
            parts.append(texts.as_values(run).with_role(Flag.JUDGED))
        return Figures.join(parts)

    def _marked(self, figures: Figures, sample: Sample) -> Figures:
        """With their doubts, and a row for each subject that was there but has no value."""
        findings = self.findings
        if not (findings.doubted or findings.warned):
            return figures
        joined = Figures.join([figures, self._presence(sample)])
        groups = Groups.by(joined.subjects, joined.splits)
        kept = np.arange(len(joined)) < len(figures)
        kept[groups.firsts] = True
        figures = joined.take(kept)
        for flag, marked in ((Flag.DOUBTED, findings.doubted), (Flag.WARNED, findings.warned)):
            subjects = {subject for subject, _ in marked}
            rows = np.array(figures.subjects.test(subjects.__contains__))
            some = figures.take(rows.nonzero()[0])
            rows[rows] = combined(some.subjects, some.splits).test(marked.__contains__)
            figures = figures.flagged(flag, rows)
        return figures

    def _note_missing_values(self, sample: Sample) -> None:
        """Each value that `where` lists must be present for each subject."""
        rule = self._rule
        across_runs = rule.by if self.window.stage.per else ()
        for name in (n for n in rule.where if n not in (VALUE, *rule.subject_labels, *across_runs)):
            if len(wanted := selection.distinct_labels(rule.where[name])) == 1:
                continue
            scopes = Groups.by(sample.subjects) if name in rule.by else sample.figures()
            which = selection.which_wanted(sample, rule, name, wanted)
            shown = np.zeros((len(scopes), len(wanted) + 1), bool)
            shown[scopes.ids, which] = True
            for scope in np.flatnonzero(~shown[:, :-1].all(axis=1)):
                absent = [wanted[place] for place in np.flatnonzero(~shown[scope, :-1])]
                if (subject := sample.subjects[scopes.firsts[scope]]).tied:
                    what = f"{subject.name}: no result for {name} {name_some(absent)}"
                    self._inherited.append(Doubt(Reason.MISSING_SUBJECT, what, subject.nodes))

    def _unlabelled(self) -> Iterator[Doubt]:
        """Choosing by a label that no event has would count none of them, whatever happened."""
        for name in self._rule.where if self._reported and not self._chosen else ():
            if name != VALUE and not any(any(piece.label(name).used()) for piece in self._reported):
                what = f"{self._metric} is reported, but with no label `{name}` to choose by"
                source, remedy = self._reported[0].source(0), "Agree another `where`"
                yield Doubt(Reason.MISSING_SUBJECT, what, self._run.nodes, source, remedy)

    def _nothing_found(self) -> Iterator[Doubt]:
        run, metric, rule = self._run, self._metric, self._rule
        if files := silence.named_logs(self.subjects):
            what = f"no whole and unfiltered file is named {name_some(files)}"
            yield Doubt(Reason.NO_DATA, what, run.nodes)
            return
        if self._reported and not (rule.statistic == "count" and self._chosen):
            chosen = describe_choice(rule) or "the subjects of this requirement"
            what = f"{metric} is reported, but not for {chosen}"
            yield Doubt(self._reason_for_nothing, what, run.nodes, self._reported[0].source(0))
            return
        what, remedy = f"no file reports {metric}", ""
        held = {name for file in run.files for name, _ in file.metrics}
        if rule.statistic == "count" and (self._visible or metric_named(metric).kind is Kind.EVENT):
            what = f"no whole and unfiltered file from the run's nodes would have shown {metric}"
        elif self._visible:
            what = f"every reading of {metric} lies outside the run"
            remedy = "Add this run's own output, or correct the run's times or `timezone`"
            if rule.max_gap or (self.window.stage.duration and metric_named(metric).is_telemetry):
                yield Doubt(Reason.GAP, what, run.nodes, is_explained=True)
        elif metric in held:
            what += " outside before/ and after/, which are only snapshots"
        elif suggestion := metric not in run.commands and nearest(metric, held, cutoff=0.8):
            what += f".{suggestion}"
        if not remedy and metric in run.commands:
            remedy = f"Add the output of `{run.commands[metric]}`"
            if len(run.nodes) > 1 and rule.subjects != "run":
                remedy += ", in a folder named after each node"
        yield Doubt(Reason.NO_DATA, what, run.nodes, remedy=remedy)

    def _explained(self, absent: Sequence[Doubt]) -> Iterator[Doubt]:
        """Where something is absent because an output was set aside or not read, that is said."""
        objections = [
            output.objection
            for output in self._run.outputs
            if output.objection and self._metric in output.metrics | output.watches
            if output.snapshot is None or selection.sees_snapshots(self._rule)
        ]
        unread = [doubt for doubt in self._doubts if doubt.reason.hides_evidence]
        for doubt in absent:
            yield from (one for one in objections if not set(one.nodes).isdisjoint(doubt.nodes))
            explained = {node for cause in (*objections, *unread) for node in cause.nodes}
            yield replace(
                doubt, is_explained=doubt.is_explained or explained.issuperset(doubt.nodes)
            )

    def _notes(self, figures: Figures) -> Iterator[str]:
        if self._rule.statistic != "increase":
            may_count = bool(self.window.stage.window) and selection.counts_events(self._rule)
            fate = "count only from the window's opening on" if may_count else "are ignored"
            yield from selection.ignored(self._run, self._metric, self._visible, fate)
        cited = {citation.file for citation in figures.citations.values}
        for file in (file for file in self._run.files if file.path in cited and not file.doubts):
            yield from (f"{file.path}: {warning}" for warning in file.warnings)


def one_spelling(labels: Coded[str | None]) -> Coded[str]:
    first: dict[object, str] = {}
    return labels.map(lambda text: first.setdefault(label_key(text or ""), text or ""))


def _said_once(doubts: Sequence[Doubt]) -> Iterable[Doubt]:
    """One line of a file may give cause for several, as an error and the status that it sets."""
    said: dict[object, Doubt] = {}
    for doubt in doubts:
        line = doubt.source if doubt.reason is Reason.TOOL_FAILURE else doubt
        if (first := said.setdefault(line, doubt)).nodes != doubt.nodes:
            said[line] = replace(first, nodes=tuple(dict.fromkeys(first.nodes + doubt.nodes)))
    return said.values()


def _as_stated(doubt: Doubt) -> Doubt:
    """Without its reach, so that one cause is said once."""
    return Doubt(doubt.reason, doubt.what, doubt.nodes, doubt.source, doubt.remedy)


def _without_unused_subjects(sample: Sample) -> Sample:
    if None not in sample.subjects.values:
        return sample
    stand_in = sample.subjects[0]
    return replace(sample, subjects=sample.subjects.map(lambda subject: subject or stand_in))


def _untied_without_split(sample: Sample) -> Sample:
    """A reading with none of the labels in `by` stands for none of their values."""
    unsplit = sample.splits.map(lambda split: bool(split) and not any(text for _, text in split))
    if not any(unsplit.values):
        return sample
    cells = combined(sample.subjects, unsplit)
    return replace(sample, subjects=cells.map(lambda c: c[0]._replace(tied=c[0].tied and not c[1])))
