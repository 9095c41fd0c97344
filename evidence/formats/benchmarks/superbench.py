"""SuperBench's results summary: one flat JSON object for each node."""

import re
from array import array
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.formats.benchmarks.scanning import add_error
from evidence.formats.json_lines import Node, documents, encodable, finite_number
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.observations import Batch, LabelColumn
from evidence.outputs import Coverage, OutputKind

_OPENING = re.compile(
    r'\{\s*+(?:"node": ?"[^"]{0,255}",\s*+)?"[\w:.+-]{1,200}/[^"\n]{1,400}": ?(?:-?[0-9]|NaN|null)'
)
_OWN_KEY = re.compile(r'/return_code|/steptime_|/\w+_(?:train|inference)_|:[0-9]+": ?[-0-9N]')
#: Results that tell of a failure when they are not 0, and those that do when they are.
_ALARM = re.compile(r"/return_code|/abort(?::[0-9]+)?$")
_ASSURANCE = re.compile(r"(?:/gpu_[0-9]+_pass|_correctness)(?::[0-9]+)?$")
#: What several benchmarks report in place of a figure that they failed to measure.
_UNMEASURED = -1


def recognise(head: str) -> Match:
    if '":' not in head or "/" not in head or not _OPENING.search(head):
        return Match.NO
    return Match.LIKELY if _OWN_KEY.search(head) else Match.WEAK


def read(text: Text, found: Collector) -> Coverage:
    results = _Results()
    for document in documents(text, found):
        if isinstance(document.value, dict):
            results.take(document, found)
    if results.values:
        found.add_batch(results.batch())
    return Coverage(
        hosts=tuple(dict.fromkeys(filter(None, results.nodes))),
        cards=(),
        span=None,
        ending=found.ending(has_closing=False),
        problems=found.problems(),
    )


def _labels(key: str) -> dict[str, str | None]:
    name, colon, rank = key.rpartition(":")
    is_rank = bool(colon) and rank.isascii() and rank.isdigit()
    test = key.partition("/")[0]
    return {"name": name if is_rank else key, "rank": rank if is_rank else None, "test": test}


@dataclass
class _Results:
    """Every node's values. Nodes mostly share their keys, so a list of keys is studied once."""

    codes: dict[str, int] = field(default_factory=dict)
    nodes: list[str | None] = field(default_factory=list)
    keys: list[NDArray[np.int32]] = field(default_factory=list)
    # These grow in place: joining a piece for each node would hold every value twice.
    values: "array[float]" = field(default_factory=lambda: array("d"))
    lines: "array[int]" = field(default_factory=lambda: array("i"))
    _last_keys: list[str] = field(default_factory=list)
    #: The keys that can report a failure, each with whether 0 is that report.
    _checks: list[tuple[str, bool]] = field(default_factory=list)

    def take(self, document: Node, found: Collector) -> None:
        node, results = document["node"].text, document.value
        results.pop("node", None)
        if not results:
            return
        keys = list(results)
        if keys == self._last_keys:
            self.keys.append(self.keys[-1])
        else:
            codes = [self.codes.setdefault(key, len(self.codes)) for key in keys]
            self.keys.append(np.array(codes, np.int32))
            self._last_keys = keys
            self._checks = [(key, False) for key in keys if _ALARM.search(key)]
            self._checks += [(key, True) for key in keys if _ASSURANCE.search(key)]
        self.nodes.append(node)
        self.values.frombytes(_numbers(results.values()).tobytes())
        if document[keys[-1]].line == document.line:
            self.lines.extend(array("i", [document.line]) * len(keys))
        else:
            self.lines.extend(document[key].line for key in keys)
        for key, fails_at_zero in self._checks:
            if (code := finite_number(results[key])) is not None and (code == 0) == fails_at_zero:
                labels = {"node": node, "test": _labels(encodable(key))["test"]}
                add_error(found, f"{encodable(key)} is {code:g}", document[key].line, labels)

    def batch(self) -> Batch:
        keys, described = np.concatenate(self.keys), [_labels(encodable(key)) for key in self.codes]
        labels: dict[str, LabelColumn] = {
            name: pd.Categorical([key[name] for key in described])[keys]
            for name in ("name", "rank", "test")
            if any(key[name] for key in described)
        }
        if any(self.nodes):
            labels["node"] = pd.Categorical(self.nodes).repeat([len(row) for row in self.keys])
        del keys
        values = np.frombuffer(self.values)
        values[np.isinf(values)] = np.nan
        values[values == _UNMEASURED] = np.nan
        return Batch("superbench.value", None, values, np.frombuffer(self.lines, np.int32), labels)


def _numbers(cells: Collection[Any]) -> NDArray[np.float64]:
    if set(map(type, cells)) <= {int, float}:
        with suppress(OverflowError):
            return np.fromiter(cells, np.float64, len(cells))
    return np.array([finite_number(cell) for cell in cells], np.float64)


FORMAT = Format(
    id="superbench",
    title="SuperBench results summary",
    command="sb run -f hosts.ini -c config.yaml  # writes outputs/*/results-summary.jsonl",
    kind=OutputKind.BENCHMARK,
    metrics=("superbench.value", TOOL_ERROR),
    notes={
        "superbench.value": "-1 stands for a failed measurement, and is unavailable",
        "tool.error": "A return code other than 0, a card that failed gpu-burn, or a wrong product",
    },
    recognise=recognise,
    read=read,
)
