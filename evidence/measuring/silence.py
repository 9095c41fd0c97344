"""Silence is not a pass: a count of 0 needs a file that would have shown the event."""

from collections.abc import Sequence
from fractions import Fraction

from evidence.admission.admitted import AdmittedOutput, Readings
from evidence.doubts import Doubt, Reason
from evidence.hosts import name_some
from evidence.measuring.figures import Citation, Figures, Subject
from evidence.measuring.subjects import Subjects, of_run
from evidence.metrics import Kind, metric_named
from evidence.outputs import OutputKind
from evidence.plan.schema import Pattern


def zeros(
    subjects: Subjects, reported: Sequence[Readings], counted: Sequence[Subject]
) -> tuple[Figures, list[Doubt]]:
    """A count of 0 for each subject whose silence is on record, and a doubt for nodes with none."""
    run, rule = subjects.run, subjects.requirement
    witnesses: dict[str | None, AdmittedOutput] = {
        output.node: output
        for output in run.outputs
        if rule.metric in output.watches and output.snapshot != "before" and not output.objection
    }
    silent = {s: log for node, log in witnesses.items() if node for s in subjects.watched_by(node)}
    for piece in () if _event_patterns(subjects) else reported:
        # A table that lists other values of the metric would have listed these too.
        piece = piece.take(piece.known & piece.origins.test(lambda o: _lists_all(o.output)))
        for subject in filter(None, subjects.of(piece).used()):
            if subject.tied:
                silent.setdefault(subject, piece.origins[0].output)
                witnesses.setdefault(subject.node, piece.origins[0].output)
    if rule.each == "run" and witnesses:
        silent.setdefault(of_run(run.nodes), next(iter(witnesses.values())))
    present = {subject.key for subject in counted if subject.tied}
    quiet = {subject.key: (subject, log) for subject, log in silent.items()}
    pairs = [pair for key, pair in quiet.items() if key not in present]
    cited = [Citation(run.description.id, o.source.file, o.source.member, None) for _, o in pairs]
    figures = Figures.of([subject for subject, _ in pairs], cited, Fraction())
    unlogged = [node for node in subjects.chosen_nodes if node not in witnesses]
    # One launcher's output speaks for the whole job.
    job = witnesses.get(None)
    if rule.each == "run" and job and job.kind is OutputKind.BENCHMARK:
        unlogged = []
    if not (unlogged and (counted or pairs) and metric_named(rule.metric).kind is Kind.EVENT):
        return figures, []
    what = f"no whole file from {name_some(unlogged)} would have shown {rule.metric}"
    return figures, [Doubt(Reason.NO_DATA, what, tuple(unlogged))]


def named_logs(subjects: Subjects) -> list[str]:
    """The names of the files whose silence a count of a pattern's events needs."""
    is_a_count = subjects.requirement.statistic == "count"
    return [name for pattern in _event_patterns(subjects) for name in pattern.files if is_a_count]


def _event_patterns(subjects: Subjects) -> list[Pattern]:
    plan, stage = subjects.plan, subjects.run.description.stage
    own = (one for one in plan.patterns if one.event and one.metric == subjects.requirement.metric)
    return [one for one in own if stage in plan.stages_of(one)]


def _lists_all(output: AdmittedOutput) -> bool:
    return output.kind is not OutputKind.LOG and output.objection is None
