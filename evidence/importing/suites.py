"""SuperBench results and ReFrame reports. The raw file itself is the run's evidence."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import re2

from evidence.documents.tree import MAX_BYTES, load_tree
from evidence.errors import InvalidDocument
from evidence.formats.decoding import decode
from evidence.importing.fleet import Fleet, near_peers
from evidence.observations import Batch
from evidence.outputs import Reading
from evidence.plan.tranches import FEWEST_PEERS
from evidence.units import quantity_or_none

_REFERENCE = "superbench"
_CRITERION = re.compile(r"lambda\s+(\w+)\s*:\s*\1\s*([<>]=?)\s*(-?\d{1,20}(?:\.\d{1,20})?)")
#: SuperBench says what is defective, and a plan says what passes.
_OPPOSITES = {">": "at_most", ">=": "below", "<": "at_least", "<=": "above"}
_SPECIFIED = {"source": "specification"}


def _texts(batches: Sequence[Batch], name: str) -> list[str]:
    found: dict[str, None] = {}
    for column in (batch.labels[name] for batch in batches if name in batch.labels):
        found |= dict.fromkeys([column] if isinstance(column, str) else pd.factorize(column)[1])
    return list(found)


def from_reframe(source: Path, reading: Reading, tolerance: Decimal) -> Fleet:
    batches = [batch for section in reading.outputs for batch in section.batches]
    nodes = _texts(batches, "node")
    rules: list[dict[str, Any]] = [
        {"title": "Every case passes", "metric": "reframe.status", "equals": "pass", **_SPECIFIED}
    ]
    rule = (
        near_peers(tolerance, better=0) if len(nodes) >= FEWEST_PEERS else {"informational": True}
    )
    values = [batch for batch in batches if batch.metric == "reframe.value"]
    # With --distribute, each node's case has a name of its own, so only the variable is shared.
    for name in _texts(values, "name"):
        chosen = {"metric": "reframe.value", "where": {"name": name}, "statistic": "median"}
        rules.append({"title": name, **chosen, **rule})
    return Fleet(nodes, rules, {source.name: source})


def from_superbench(
    source: Path, reading: Reading, tolerance: Decimal, rules: Path | None, baseline: Path | None
) -> Fleet:
    batches = [batch for section in reading.outputs for batch in section.batches]
    names, table = _texts(batches, "name"), reference_table(_read(baseline)) if baseline else {}
    common = {
        "metric": "superbench.value",
        "by": ["name", "rank"][: 1 + bool(_texts(batches, "rank"))],
    }
    if rules:
        known = list(dict.fromkeys([*names, *(re.sub(r":\d+$", "", key) for key in table)]))
        found = [common | rule for rule in _translated(rules, known, bool(table))]
    else:
        measured = [name for name in names if not name.endswith("/return_code")]
        bounds = near_peers(tolerance, better=0)
        if table:
            measured = [name for name in measured if name in table or f"{name}:0" in table]
            bounds |= {"relative_to": _REFERENCE, "source_note": "The SuperBench baseline."}
        found = [{"title": "Every metric", **common, "where": {"name": measured}, **bounds}]
    references = {_REFERENCE: table} if table else {}
    return Fleet(_texts(batches, "node"), found, {source.name: source}, references=references)


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2 * MAX_BYTES + 4)


def reference_table(content: bytes) -> dict[str, str]:
    """A flat file of names and numbers, such as a SuperBench baseline."""
    given = load_tree(decode(content)).root
    pairs = given.items() if isinstance(given, dict) else ()
    table = {key: text for key, text in pairs if isinstance(text, str) and quantity_or_none(text)}
    if not table:
        raise InvalidDocument("Expected names with numbers, as in a SuperBench baseline file.")
    return table


def _translated(path: Path, names: Sequence[str], has_baseline: bool) -> Iterator[dict[str, Any]]:
    """A criterion is read as text, and never run."""
    try:
        rules = dict(load_tree(decode(_read(path))).root["superbench"]["rules"])
        parts = [(n, r["function"], r["criteria"], r.get("metrics")) for n, r in rules.items()]
    except (KeyError, TypeError, ValueError):
        raise InvalidDocument(f"{path}: expected SuperBench's diagnosis rules.") from None
    for name, function, criteria, patterns in parts:
        found = _CRITERION.fullmatch(str(criteria).strip())
        is_known = function in ("value", "variance", "failure_check") and "store" not in rules[name]
        if not found or not is_known or not patterns:
            raise InvalidDocument(
                f"{path}: rule {name} is not a plain `value`, `variance` or `failure_check` rule "
                "with one comparison. Take it out, and add it to the plan yourself."
            )
        key, bound = _OPPOSITES[found[2]], Decimal(found[3])
        rule = {key: str(bound), **_SPECIFIED}
        if function == "variance":
            if not has_baseline:
                raise InvalidDocument(f"{path}: rule {name} needs the baseline file too.")
            percent = f"{(100 + 100 * bound).normalize():f} %"
            rule = {"relative_to": _REFERENCE, key: percent, "source": "reference_server"}
        listed = patterns if isinstance(patterns, list) else [patterns]
        chosen = [one for pattern in listed for one in _matching(str(pattern), names)]
        title = str(rules[name].get("categories") or name)
        yield {"title": title, "where": {"name": list(dict.fromkeys(chosen))}, **rule}


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    """A pattern that matches nothing stays as it is, so that its absence shows."""
    try:
        search = re2.compile(pattern).search
    except re2.error:
        raise InvalidDocument(f"`{pattern}` is not a pattern that can be read.") from None
    ranks = ("", *(f":{rank}" for rank in range(16)))
    return [name for name in names if any(search(name + rank) for rank in ranks)] or [pattern]
