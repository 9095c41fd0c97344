"""SuperBench's results summary: one flat JSON object for each node."""

import re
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
from evidence.observations import Batch, LabelColumn

_OPENING = re.compile(
    r'\{\s*+(?:"node": ?"[^"]{0,255}",\s*+)?"[\w:.+-]{1,200}/[^"\n]{1,400}": ?(?:-?[0-9]|NaN|null)'
)
_OWN_KEY = re.compile(r'/return_code|/steptime_|/\w+_(?:train|inference)_|:[0-9]+": ?[-0-9N]')


def recognise(head: str) -> Match:
    if not _OPENING.search(head):
        return Match.NO
    return Match.LIKELY if _OWN_KEY.search(head) else Match.WEAK


def read(text: Text, found: Collector) -> None:
    results = _Results()
    for document in documents(text, found):
        if isinstance(document.value, dict):
            results.take(document, found)
    if results.values:
        found.add_batch(results.batch())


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
    values: list[NDArray[np.float64]] = field(default_factory=list)
    lines: list[NDArray[np.int32]] = field(default_factory=list)
    _last_keys: list[str] = field(default_factory=list)
    _return_codes: list[str] = field(default_factory=list)

    def take(self, document: Node, found: Collector) -> None:
        results = document.value.copy()
        results.pop("node", None)
        if not results:
            return
        keys, node = list(results), document["node"].text
        if keys == self._last_keys:
            self.keys.append(self.keys[-1])
        else:
            codes = [self.codes.setdefault(key, len(self.codes)) for key in keys]
            self.keys.append(np.array(codes, np.int32))
            self._last_keys = keys
            self._return_codes = [key for key in keys if "/return_code" in key]
        self.nodes.append(node)
        self.values.append(_numbers(list(results.values())))
        if document[keys[-1]].line == document.line:
            self.lines.append(np.broadcast_to(np.int32(document.line), len(keys)))
        else:
            self.lines.append(np.array([document[key].line for key in keys], np.int32))
        for key in self._return_codes:
            if code := finite_number(results[key]):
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
            labels["node"] = pd.Categorical(self.nodes).repeat([len(row) for row in self.values])
        del keys
        values = np.concatenate(self.values)
        self.values.clear()
        values[np.isinf(values)] = np.nan
        return Batch("superbench.value", None, values, np.concatenate(self.lines), labels)


def _numbers(cells: list[Any]) -> NDArray[np.float64]:
    if set(map(type, cells)) <= {int, float}:
        with suppress(OverflowError):
            return np.array(cells, np.float64)
    return np.array([finite_number(cell) for cell in cells], np.float64)


FORMAT = Format(
    id="superbench",
    title="SuperBench results summary",
    command="sb run -f hosts.ini -c config.yaml  # writes outputs/*/results-summary.jsonl",
    metrics={
        "superbench.value": "Each result, by name, rank, node and test (no unit is printed)",
        "tool.error": "A benchmark's return code, if it is not 0",
    },
    recognise=recognise,
    read=read,
)
