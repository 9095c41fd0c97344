"""Admits one run: from its raw files to readings in their places, and the doubts on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from evidence.admission import bmc_log, claims, logs
from evidence.admission.admitted import (
    AdmittedFile,
    AdmittedOutput,
    AdmittedRun,
    Disposition,
    Readings,
    Result,
)
from evidence.admission.files import FoundOutput, RunFiles, tally
from evidence.admission.fingerprints import faults, fingerprint, heading, is_measured, may_repeat
from evidence.admission.identities import Identities
from evidence.admission.nodes import Home, Nodes, nodes_of
from evidence.admission.problems import Problems
from evidence.admission.readings import PlacedOutput, ReadingsOfRun
from evidence.cards import Card, printed_card
from evidence.doubts import Doubt, Reason
from evidence.formats import FORMATS
from evidence.hosts import name_some
from evidence.metrics import METRICS, TOOL_ERROR, family
from evidence.outputs import Ending, NamedCard, OutputKind, ToolOutput
from evidence.plan.schema import Plan, Stage
from evidence.runs import recording
from evidence.runs.folder import Run
from evidence.runs.record import Record

_COMMANDS = {m: reader.command for reader in reversed(FORMATS.values()) for m in reader.metrics}


def admit(plan: Plan, run: Run, record: Record | None) -> AdmittedRun:
    """Depends on the plan, the run, and what the record says of the run and its files."""
    record = record or Record()
    filed = replace(run, description=record.filed(run.description))
    return _Admission(plan, filed, record).admitted()


class _Admission:
    def __init__(self, plan: Plan, run: Run, record: Record) -> None:
        self._run, self._claimed, name = run, run.description, run.description.stage
        self._stage = plan.stages.get(name, Stage())
        self._node_names = nodes_of(plan, run)
        self._nodes = Nodes(plan, run, self._node_names)
        self._files = RunFiles(run, record, plan.patterns_in(name), self._node_names)
        homes = {found: self._nodes.home(found) for found in self._files.outputs}
        self._originals = self._find_copies(homes)
        self._homes = {found: home for found, home in homes.items() if found not in self._originals}
        self._objections = {found: self._objection(found) for found in self._homes}
        self._object_to_short_tests()
        self._repeats = self._find_results_on_two_nodes()
        self._identities = Identities(
            self._named_cards(), self._claimed.gpus, self._node_names, plan.system.gpus_per_node
        )
        self._outputs = [
            PlacedOutput(found, home, self._admitted_output(number, found))
            for number, (found, home) in enumerate(self._homes.items())
        ]
        self._readings = ReadingsOfRun(
            self._claimed, self._outputs, self._nodes, self._identities, plan.system.gpus_per_node
        )

    def admitted(self) -> AdmittedRun:
        problems = Problems(
            self._claimed,
            self._stage,
            self._node_names,
            self._outputs,
            self._nodes,
            self._identities,
        )
        doubts = (*self._files.doubts, *problems.doubts(), *self._doubts_on_logs())
        visible = {node: self._identities.visible(node) for node in self._node_names}
        run = AdmittedRun(
            description=self._claimed,
            folder=self._run.folder,
            nodes=self._node_names,
            files=tuple(self._dispositions(doubts)),
            outputs=tuple(output.admitted for output in self._outputs),
            doubts=doubts,
            cards={node: cards for node, cards in visible.items() if cards},
            declared_cards=self._identities.declared,
            other_configuration="",
            results=tuple(self._results()),
            links=tuple(recording.links_of(self._run)),
            pieces=self._readings.pieces,
            pieces_from=self._readings.pieces_from,
            events=cache(self._events),
            commands=_COMMANDS,
        )
        own = [found for found in self._homes if not self._objections[found]]
        return replace(run, other_configuration=claims.other_configuration(run, own, self._stage))

    def _nodes_of(self, found: FoundOutput) -> tuple[str, ...]:
        node = self._homes[found].node
        return (node,) if node else self._node_names

    @staticmethod
    def _find_copies(homes: dict[FoundOutput, Home]) -> dict[FoundOutput, FoundOutput]:
        """Each output that repeats another, with that other. Snapshots are readings apart."""
        alike: dict[Any, list[FoundOutput]] = defaultdict(list)
        for found, home in homes.items():
            output, is_foreign = found.output, home.objection is not None
            sizes = sum(map(len, output.batches)), output.cut_off, output.watches
            where = (home.node, output.node, is_foreign, found.snapshot)
            alike[output.format, found.metrics, sizes, where].append(found)
        originals = {}
        for candidates in (same for same in alike.values() if len(same) > 1):
            first: dict[Any, FoundOutput] = {}
            for found in sorted(candidates, key=_length_of_name):
                said = _whole_print(found), faults(found.output)
                if (original := first.setdefault(said, found)) is not found:
                    originals[found] = original
        return originals

    def _objection(self, found: FoundOutput) -> Doubt | None:
        if objection := self._homes[found].objection:
            return objection
        nodes, whole_logs = self._nodes_of(found), self._stage.whole_logs
        if found.output.kind is OutputKind.LOG:
            return logs.log_objection(found, self._claimed, nodes, counts_whole=whole_logs)
        return claims.another_time(found, self._claimed, nodes)

    def _object_to_short_tests(self) -> None:
        tests: dict[Any, list[FoundOutput]] = defaultdict(list)
        for found, home in self._homes.items():
            is_a_test = found.output.kind is OutputKind.BENCHMARK and not found.snapshot
            if is_a_test and found.metrics - {TOOL_ERROR} and not self._objections[found]:
                tests[found.output.format, home.node, found.output.coverage.cards].append(found)
        for alike in tests.values():
            doubt = claims.too_short(alike, self._stage, self._claimed, self._nodes_of(alike[0]))
            self._objections.update(dict.fromkeys(alike, doubt))

    def _is_a_result(self, found: FoundOutput) -> bool:
        return not (found.snapshot or self._objections[found] or may_repeat(found.output))

    def _find_results_on_two_nodes(self) -> set[FoundOutput]:
        """Objects to each but the first. Returns those of a job that ran on both."""
        first: dict[Any, FoundOutput] = {}
        repeats = set()
        for found in filter(self._is_a_result, self._homes if len(self._node_names) > 1 else ()):
            original = first.setdefault(_whole_print(found), found)
            hosts = found.output.coverage.hosts
            if original is not found and len(hosts) > 1:
                repeats.add(found)
            elif original is not found:
                whose = name_some(self._nodes_of(original))
                what = f"{found.source.path} holds the same result as is given for {whose}"
                self._objections[found] = Doubt(
                    Reason.COUNTED_TWICE, what, self._nodes_of(found), found.source
                )
        return repeats

    def _named_cards(self) -> dict[tuple[FoundOutput, str], list[Card]]:
        named: dict[tuple[FoundOutput, str], list[Card]] = defaultdict(list)
        for found, home in self._homes.items():
            for host, card in () if home.objection else _cards_in(found.output):
                if node := self._nodes.node(home, host or found.output.node):
                    named[found, node].append(card)
        return named

    def _admitted_output(self, number: int, found: FoundOutput) -> AdmittedOutput:
        output, home = found.output, self._homes[found]
        cards = []
        for host, card in output.coverage.cards if not found.snapshot else ():
            node = self._nodes.node(home, host or output.node)
            cards.append((node, self._identities.card(found, node, card)) if node else (host, card))
        reader = FORMATS.get(output.format)
        # Nobody can upload a derived figure ready-made.
        metrics = {one for one in found.metrics if family(one) not in ("validity", "cable")}
        can_fail = reader and TOOL_ERROR in reader.metrics and not output.cut_off
        return AdmittedOutput(
            number,
            found.source,
            output.format,
            output.kind,
            home.node,
            found.snapshot,
            frozenset(metrics),
            output.watches | ({TOOL_ERROR} if can_fail else set()),
            tuple(dict.fromkeys((host or "", card) for host, card in cards)),
            self._objections[found],
            found in self._repeats,
            output.coverage.ending is Ending.WHOLE,
            tuple(sorted(output.settings.items())),
        )

    def _all_events(self, metric: str) -> tuple[Readings, Any] | None:
        if not (pieces := self._readings.pieces(metric, frozenset())):
            return None
        readings, length = Readings.join(pieces), self._claimed.seconds
        outputs = [output.admitted for output in self._outputs]
        start, end = 0.0, np.inf if length is None else length
        if self._stage.whole_logs:
            start, end = -np.inf, np.inf
        return readings, logs.new_events(readings, outputs, start, end)

    def _events(self, metric: str) -> Readings | None:
        found = self._all_events(metric)
        return found[0].take(found[1]) if found and found[1].any() else None

    def _doubts_on_logs(self) -> Iterator[Doubt]:
        kept = [one for one in self._outputs if one.admitted.kind is OutputKind.LOG]
        pairs = [(one.found, one.admitted) for one in kept]
        yield from logs.restarts(pairs)
        if not self._stage.whole_logs:
            yield from bmc_log.clearings(pairs, self._claimed)
        watched = frozenset(m for one in kept for m in FORMATS[one.admitted.format].watches)
        for metric in sorted(watched | {TOOL_ERROR} if kept else ()):
            if METRICS[metric].better == "lower" and (found := self._all_events(metric)):
                yield from logs.in_another_zone(*found, metric, self._claimed)
        if errors := self._events(TOOL_ERROR) if kept else None:
            # Something happened that the log gives no code for, so no count holds it.
            in_a_log = errors.origins.test(lambda o: o.output.kind is OutputKind.LOG)
            is_own = errors.origins.test(lambda o: o.output.objection is None)
            for series in errors.take(in_a_log & is_own).series():
                source = series.readings.source(0)
                what = f"{source.path} reports an error ({series.readings.value(0)})"
                nodes = (series.node,) if series.node else self._node_names
                hidden = FORMATS[series.readings.origins[0].output.format].watches
                yield Doubt(Reason.TOOL_FAILURE, what, nodes, source, metrics=hidden)

    def _results(self) -> Iterator[Result]:
        for found, home in self._homes.items():
            is_a_result, aliases = self._is_a_result(found), (home.alias,) if home.alias else ()
            if is_a_result or aliases:
                mark = fingerprint(found.output) if is_a_result else None
                if mark and home.label and not found.output.node and not aliases:
                    # Each run takes only its own nodes' rows from a table of the whole fleet.
                    mark += self._node_names[0]
                untimed = any(b.times is None for b in found.output.batches if is_measured(b))
                yield Result(
                    found.source,
                    self._nodes_of(found),
                    mark,
                    untimed,
                    aliases,
                    heading(found.output),
                    frozenset(map(family, found.metrics - {TOOL_ERROR})),
                )

    def _dispositions(self, doubts: Sequence[Doubt]) -> Iterator[AdmittedFile]:
        on_file: dict[str, dict[str, None]] = defaultdict(dict)
        for doubt in (*doubts, *self._objections.values()):
            if doubt and doubt.source and not doubt.is_warning:
                on_file[doubt.source.file][doubt.sentence] = None
        kept: dict[str, list[ToolOutput]] = defaultdict(list)
        for found in self._homes:
            kept[found.file].append(found.output)
        tests = (found for found in self._homes if found.output.kind is OutputKind.BENCHMARK)
        unjudged = {found.file for found in tests if found.snapshot}
        copied = {copy.file: original.source.path for copy, original in self._originals.items()}
        members: dict[str, dict[str, None]] = defaultdict(dict)
        for copy in self._originals:
            members[copy.file][copy.output.member or "an output"] = None
        for name, file in self._files.files.items():
            if file.disposition is not Disposition.READ:
                yield file
            elif name in copied and name not in kept:
                why = f"It repeats {copied[name]}, so its values count once."
                yield replace(file, disposition=Disposition.COPY, why=why, warnings=())
            else:
                said = [file.why] if file.why else []
                if name in copied:
                    said.insert(0, f"Counted once, as a copy: {name_some(list(members[name]))}.")
                if name in unjudged:
                    said.insert(0, "Results in before/ and after/ are not judged.")
                why, doubts_on_it = " ".join(said), tuple(on_file[name])[:20]
                yield replace(file, why=why, metrics=tally(kept[name]), doubts=doubts_on_it)


def _length_of_name(found: FoundOutput) -> int:
    """People lengthen a copy's name."""
    return len(found.source.path.rpartition("/")[2].partition(".")[0])


def _whole_print(found: FoundOutput) -> tuple[Any, ...]:
    return fingerprint(found.output), heading(found.output)


def _cards_in(output: ToolOutput) -> Iterator[NamedCard]:
    """An inventory may give a card's UUID as a value, rather than as a label."""
    yield from output.coverage.cards
    if not all(card.uuid for _, card in output.coverage.cards):
        for batch in (batch for batch in output.batches if batch.metric == "gpu.uuid"):
            for one in batch.observations():
                if card := printed_card({"uuid": str(one["value"] or "")} | one["labels"]):
                    yield NamedCard(one["labels"].get("node"), card)
