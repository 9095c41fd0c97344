"""Fast but wrong is not a pass: failures that a tool reports of its own run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evidence.formats.patterns import FORMAT_ID as PATTERN
from evidence.rules.cards import CARD_LABELS, Identities, printed_card
from evidence.rules.figures import Card, Source
from evidence.rules.metrics import TOOL_ERROR, self_checks
from evidence.rules.outputs import Output, label_groups
from evidence.rules.series import Series, as_text


@dataclass(frozen=True)
class Complaint:
    """A failure or a warning in a tool's own output."""

    output: Output
    metric: str
    text: str
    is_warning: bool
    source: Source
    node: str | None
    card: Card | None
    labels: dict[str, str]
    #: Its output holds none of the judged metric, like the tool's stderr saved apart.
    stands_alone: bool

    def concerns(self, series: Series) -> bool:
        if self.node and series.node and self.node != series.node:
            return False
        outputs = series.readings.outputs
        own = any(map(self._is_from, outputs))
        if own and self.metric != TOOL_ERROR:
            # Wrong values at one size cast doubt on every size, but not on another test.
            return self._agrees(series, ("test",))
        same_tool = any(self.output.section.format == other.section.format for other in outputs)
        apart = self.stands_alone and (same_tool or self.metric != TOOL_ERROR)
        other_card = self.card and series.card and self.card.key != series.card.key
        return (own or apart) and not other_card and self._agrees(series, ("test", "collective"))

    def _is_from(self, output: Output) -> bool:
        """A plan's pattern reads the same text as the reader that found the failure."""
        same_text = self.output.source() == output.source()
        by_pattern = PATTERN in (output.section.format, self.output.section.format)
        return output is self.output or (same_text and by_pattern)

    def _agrees(self, series: Series, names: Sequence[str]) -> bool:
        shared = (name for name in names if name in self.labels and name in series.labels)
        return all(self.labels[name] == series.labels[name] for name in shared)


def complaints_about(
    metric: str, outputs: Sequence[Output], ids: Identities
) -> Iterator[Complaint]:
    checks = [*self_checks(metric), *([TOOL_ERROR] if metric != TOOL_ERROR else [])]
    for output in (output for output in outputs if output.snapshot is None):
        stands_alone = not output.batches(metric)
        for batch in (batch for check in checks for batch in output.batches(check)):
            names = ("node", "test", "collective", *CARD_LABELS)
            for labels, rows in label_groups(batch, names):
                found = ((row, _severity(batch.metric, batch.values[row])) for row in rows)
                first_of = {severity: row for row, severity in reversed(list(found)) if severity}
                node, card = ids.node(output, labels.get("node")), printed_card(labels)
                for severity, row in first_of.items():
                    value = batch.values[row]
                    shown = value if isinstance(value, str) else f"{value:g}"
                    yield Complaint(
                        output,
                        batch.metric,
                        shown[:200] if batch.metric == TOOL_ERROR else f"{batch.metric} is {shown}",
                        severity == "warn",
                        output.source(int(batch.lines[row])),
                        node,
                        ids.card(output, node, card) if node and card else None,
                        labels,
                        stands_alone,
                    )


def _severity(metric: str, value: object) -> str | None:
    if metric == TOOL_ERROR:
        return "fail" if value else None
    if isinstance(value, str):
        word = as_text(value)
        return "warn" if word == "warn" else "fail" if word.startswith("fail") else None
    if metric.endswith(".status"):
        return "fail" if value is False else None
    return "fail" if isinstance(value, int | float) and value > 0 else None
