"""Turns what outputs say against themselves into doubts: cuts, unread rows and failures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evidence.admission.clock import seconds_of
from evidence.admission.identities import Identities
from evidence.admission.nodes import HOST_LABELS, Nodes
from evidence.admission.readings import PlacedOutput
from evidence.cards import CARD_LABELS, printed_card
from evidence.doubts import Doubt, Reason
from evidence.formats import FORMATS
from evidence.formats.patterns import FORMAT_ID as PATTERN
from evidence.metrics import METRICS, TOOL_ERROR, Scope, family, metric_named
from evidence.outputs import OutputKind, Problem, Severity
from evidence.plan.schema import Stage
from evidence.runs.description import RunDescription

#: A monitor or a job that is stopped loses its last buffer. So much of the run may go with it.
_LOST_SECONDS, _LOST_SHARE = 60, 0.1


class Problems:
    def __init__(
        self,
        run: RunDescription,
        stage: Stage,
        run_nodes: tuple[str, ...],
        outputs: Sequence[PlacedOutput],
        nodes: Nodes,
        identities: Identities,
    ) -> None:
        self._run, self._run_nodes, self._outputs = run, run_nodes, outputs
        self._stage, self._nodes, self._identities = stage, nodes, identities
        self._reported = {metric for one in outputs for metric in one.admitted.metrics}

    def doubts(self) -> Iterator[Doubt]:
        for output in self._outputs:
            objection = output.admitted.objection
            if objection and objection.reason in (Reason.ANOTHER_NODE, Reason.ANOTHER_TIME):
                continue
            if output.found.output.cut_off:
                yield from self._cut(output)
            for problem in output.found.output.coverage.problems:
                if problem.severity is Severity.LEFT_OUT:
                    yield self._doubt(output, problem, Reason.LEFT_OUT, "was not read whole")
                elif problem.severity is Severity.SKIPPED:
                    doubt = self._doubt(output, problem, Reason.NOT_TESTED, "leaves a test out")
                    yield replace(doubt, outputs=_numbers([output]))
                elif self._is_the_tools_own(output, problem):
                    yield from self._failure(output, problem)

    def _cut(self, output: PlacedOutput) -> Iterator[Doubt]:
        admitted, span = output.admitted, output.found.output.coverage.span
        metrics = self._could_report(output)
        if span and span.last and (length := self._run.seconds) is not None:
            lost = length - seconds_of(span.last, self._run)
            is_a_monitor = admitted.kind is OutputKind.MONITOR or all(
                map(_is_sampled, admitted.metrics)
            )
            code = self._run.exit_code
            is_stopped_as_agreed = code != 0 and code in self._stage.ok_exit_codes
            is_a_series = any(batch.times is not None for batch in output.found.output.batches)
            if is_a_monitor or (is_stopped_as_agreed and is_a_series):
                if lost <= min(_LOST_SECONDS, _LOST_SHARE * length):
                    return
            elif lost < 0 and all(batch.times is not None for batch in output.found.output.batches):
                return  # what is lost came after the run
        what = f"{admitted.source.path} is cut off, so its end may hold a failure"
        is_its_own = not output.home.label or _is_one_hosts(output)
        nodes = (admitted.node,) if admitted.node and is_its_own else self._run_nodes
        doubt = Doubt(Reason.CUT_OFF, what, nodes, admitted.source, metrics=metrics)
        yield replace(doubt, in_snapshot=admitted.snapshot is not None)

    def _could_report(self, output: PlacedOutput) -> frozenset[str]:
        """Its own metrics, its tool's, and those that the plan's patterns take from its text."""
        reader = FORMATS.get(output.admitted.format)
        same_text = (
            one.admitted.metrics | one.found.output.watches
            for one in self._from_the_same_text(output)
        )
        return frozenset(reader.metrics if reader else ()).union(*same_text)

    def _from_the_same_text(self, output: PlacedOutput) -> list[PlacedOutput]:
        return [
            other
            for other in self._outputs
            if other is output
            or (
                (other.admitted.source, other.home.node)
                == (output.admitted.source, output.home.node)
                and PATTERN in (other.admitted.format, output.admitted.format)
            )
        ]

    def _is_the_tools_own(self, output: PlacedOutput, problem: Problem) -> bool:
        """A launcher also reports an agreed exit. A log's errors count only inside the run."""
        code = re.search(r"Exited with exit code (\d{1,3})$", problem.text)
        if code and int(code[1]) in self._stage.ok_exit_codes:
            return False
        is_an_event = output.admitted.kind is OutputKind.LOG and problem.reported_as == TOOL_ERROR
        return output.admitted.snapshot is None and not is_an_event

    def _failure(self, output: PlacedOutput, problem: Problem) -> Iterator[Doubt]:
        is_warning = problem.severity is Severity.WARNED
        verb = "warns" if is_warning else "reports a failure"
        doubt = self._doubt(output, problem, Reason.TOOL_FAILURE, verb)
        doubt = replace(doubt, is_warning=is_warning)
        assert doubt.metrics is not None
        same_text = self._from_the_same_text(output)
        held = frozenset().union(*(one.admitted.metrics for one in same_text))
        inside = replace(doubt, metrics=doubt.metrics & held, outputs=_numbers(same_text))
        is_a_check = problem.reported_as not in (None, TOOL_ERROR)
        if is_a_check:
            # Wrong values on one card or at one size put all in doubt, but not another test.
            tests = {name: text for name, text in doubt.labels.items() if name == "test"}
            inside = replace(inside, card=None, labels=tests)
        yield inside
        # Standard error is saved apart from the results that it speaks of.
        same_tool = [one for one in self._outputs if _tool(one) == _tool(output)]
        if problem.metrics is None and held <= {TOOL_ERROR}:
            told = doubt.metrics.union(*(one.admitted.metrics for one in same_tool))
            doubt = replace(doubt, metrics=told - {TOOL_ERROR})
        assert doubt.metrics is not None
        yield replace(
            doubt, metrics=doubt.metrics - held, outputs=None if is_a_check else _numbers(same_tool)
        )
        is_only_errors = output.admitted.kind is OutputKind.BENCHMARK and held <= {TOOL_ERROR}
        if is_only_errors and not self._stage.disruptive:
            tables = [one for one in self._outputs if one.admitted.kind is OutputKind.TABLE]
            results = frozenset(filter(_is_a_workloads, self._reported))
            yield replace(doubt, metrics=results, outputs=_numbers(tables))

    def _doubt(self, output: PlacedOutput, problem: Problem, reason: Reason, verb: str) -> Doubt:
        admitted, labels = output.admitted, problem.labels
        metrics: frozenset[str] | None
        if problem.metrics is None:
            # A table's unread row may name any metric.
            is_any = admitted.kind is OutputKind.TABLE and reason is Reason.LEFT_OUT
            metrics = None if is_any else self._could_report(output)
        else:
            known = {*METRICS, *self._reported}
            metrics = problem.metrics | {one for one in known if family(one) in problem.metrics}
        host = labels.get(output.home.label or "node")
        # One rank's failure spoils the whole job, in whichever node's folder it lies.
        is_the_jobs = any(metric_named(one).scope is Scope.JOB for one in admitted.metrics)
        is_for_all = not (host or _is_one_hosts(output)) and (output.home.label or is_the_jobs)
        node = None if is_for_all else self._nodes.node(output.home, host)
        card = printed_card(labels)
        if card and node:
            card = self._identities.card(output.found, node, card)
        return Doubt(
            reason,
            f"{admitted.source.path} {verb} ({problem.text})",
            (node,) if node else self._run_nodes,
            admitted.line(problem.line),
            metrics=metrics and metrics - {problem.reported_as or ""},
            # A bus address that no inventory knows may be any card's.
            card=card.key if card and (card.uuid or card.index) else None,
            labels={k: v for k, v in labels.items() if k not in (*HOST_LABELS, *CARD_LABELS)},
            in_snapshot=admitted.snapshot is not None,
        )


def _is_one_hosts(placed: PlacedOutput) -> bool:
    """pdsh or clush names its host, and it is no part of a job that may have run on others."""
    output = placed.found.output
    is_a_jobs = any(metric_named(one).scope is Scope.JOB for one in placed.admitted.metrics)
    return output.node is not None and (not is_a_jobs or len(output.coverage.hosts) == 1)


def _tool(output: PlacedOutput) -> str:
    """All of nvidia-smi's formats fail in the same words."""
    return (
        "nvidia-smi" if output.admitted.format.startswith("nvidia-smi") else output.admitted.format
    )


def _numbers(outputs: Sequence[PlacedOutput]) -> frozenset[int]:
    return frozenset(output.admitted.number for output in outputs)


def _is_sampled(metric: str) -> bool:
    return family(metric) in ("gpu", "host", "pcie", "nvlink", "ecc", "sensor")


def _is_a_workloads(metric: str) -> bool:
    is_a_result = metric not in METRICS or METRICS[metric].scope is Scope.JOB
    return is_a_result and family(metric) not in ("mark", "job") and not _is_sampled(metric)
