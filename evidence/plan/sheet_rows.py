"""A spreadsheet's rows as a draft's requirements. No row is refused, and no cell is dropped.

A cell that cannot be read stands under the key `unsettled`, which no plan may have.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from evidence.documents.tree import schema_key
from evidence.errors import InvalidDocument
from evidence.metrics import METRICS
from evidence.plan import cells
from evidence.plan.criteria import Criteria
from evidence.plan.sheet_columns import (
    CRITERION,
    MANDATORY,
    MUST,
    NEED_NOT,
    NO,
    NOTE,
    REPEATABLE,
    UNIT,
    YES,
)
from evidence.plan.spreadsheet import Row, Sheet
from evidence.plan.suggestions import with_versions
from evidence.plan.typed_criteria import (
    Unclear,
    is_only_reported,
    read_criterion,
    two_ways,
    with_unit,
)
from evidence.plan.wording import SOURCES
from evidence.units import unit_of

Item = dict[str, Any]
UNSETTLED = "unsettled"
_JUDGING = (CRITERION, "warn", "relative_to", *Criteria.fields_by_key())
_DEMAND = re.compile(r"(?i)\b(shall|must|should|no|not|at least|at most)\b|[<>≤≥±]")
_NOTHING = re.compile(r"(?i)[-–—/]+|n/?a")


class Cell(NamedTuple):
    heading: str
    meaning: str
    text: str


def requirements_from(sheet: Sheet, meanings: Sequence[str], source: str = "") -> list[Item]:
    """`source` is that of the thresholds whose rows name none."""
    if twice := {name for name in meanings if name not in REPEATABLE and meanings.count(name) > 1}:
        raise InvalidDocument(f"Two columns are both taken as {min(twice).replace('_', ' ')}.")
    headings = [" ".join(text.split()) or f"Column {n}" for n, text in enumerate(sheet.header, 1)]
    limits = [at for at, meaning in enumerate(meanings) if meaning in (CRITERION, *cells.BOUNDS)]
    decimal_commas = any(
        re.search(r"\d,\d{1,2}(?!\d)", row.cells[at]) for row in sheet.rows for at in limits
    )
    found = []
    for section, row in _under_sections(sheet.rows, meanings):
        given = [*map(Cell, headings, meanings, row.cells), Cell("Section", NOTE, section)]
        given = [cell for cell in given if cell.meaning and cell.text]
        if item := _requirement(given, decimal_commas):
            needs_a_source = source and not item.keys() & {"informational", "source"}
            found.append(item | {"source": source} if needs_a_source else item)
    return found


def _under_sections(rows: Sequence[Row], meanings: Sequence[str]) -> Iterator[tuple[str, Row]]:
    """A heading with no row below it may be a requirement, so it is taken for one."""
    section = ""
    waiting: list[str] = []
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        if _is_a_heading(row, following, meanings):
            waiting.append(" ".join(filter(None, row.cells)))
            continue
        section, waiting = " › ".join(waiting) or section, []
        is_a_sentence = row.cells[0] and " " in row.cells[0] and not any(row.cells[1:])
        yield section, _titled(row.cells[0], meanings) if is_a_sentence else row
    yield from (("", _titled(text, meanings)) for text in waiting)


def _titled(text: str, meanings: Sequence[str]) -> Row:
    at = next((n for n, name in enumerate(meanings) if name == "title"), 0)
    return Row([text if n == at else "" for n in range(len(meanings))])


def _is_a_heading(row: Row, following: Row | None, meanings: Sequence[str]) -> bool:
    filled = [(name, text) for name, text in zip(meanings, row.cells, strict=True) if text]
    names = [name for name, _ in filled]
    if any(_DEMAND.search(text) for _, text in filled):
        return False
    if names == ["id", "title"] and following:
        number, next_number = filled[0][1].rstrip("."), following.cells[meanings.index("id")]
        return next_number.startswith(f"{number}.") or (row.is_merged and number.isalpha())
    if len(filled) != 1 or len(meanings) == 1:
        return False
    is_words = re.search(r"\s|^\D{4,}$", filled[0][1])
    return row.is_merged or bool(row.cells[0] and names[0] in ("id", NOTE) and is_words)


def _requirement(given: list[Cell], decimal_commas: bool) -> Item:
    item: Item = {}
    unsettled: dict[str, str] = {}
    unit = next((cell.text for cell in given if cell.meaning == UNIT), "")
    if _is_reported(given, unsettled):
        # Its limits decide nothing, so they are kept as words.
        given = [
            Cell(cell.heading, NOTE, _in_unit(cell.text, unit))
            if cell.meaning in (*_JUDGING, "source")
            else cell
            for cell in given
        ]
        item["informational"] = "true"
    notes: dict[str, str] = {}
    for heading, key, text in given:
        if key == NOTE:
            notes[_free_name(heading[:190], notes)] = text
        elif key == "metric" and not _is_an_id(text):
            unsettled[key] = text
        elif key == "source" and schema_key(text) not in SOURCES:
            notes[_free_name(heading[:190], notes)] = text
        elif key in (*cells.BOUNDS, "warn", "stage") and _NOTHING.fullmatch(text):
            continue
        elif key not in (CRITERION, UNIT, MANDATORY, "informational"):
            _take(item, unsettled, key, text, unit or _unit_in(heading), decimal_commas)
    if parts := [cell for cell in given if cell.meaning == CRITERION]:
        unit = unit or next(filter(None, (_unit_in(cell.heading) for cell in parts)), "")
        _take_criterion(item, unsettled, _joined(parts), unit, decimal_commas)
    if "metric" in unsettled and "title" not in item:
        item["title"] = unsettled["metric"]
    item = with_versions(item)
    return item | {key: own for key, own in ((NOTE, notes), (UNSETTLED, unsettled)) if own}


def _is_reported(given: Iterable[Cell], unsettled: dict[str, str]) -> bool:
    answers = {}
    for _, key, text in given:
        word = text.casefold()
        if key == CRITERION and is_only_reported(text):
            answers[text] = True
        elif key in (MANDATORY, "informational") and word in (*MUST, *NEED_NOT):
            answers[text] = word in NEED_NOT
        elif key in (MANDATORY, "informational") and word in (*YES, *NO):
            answers[f"{key}: {text}"] = (word in YES) == (key == "informational")
        elif key in (MANDATORY, "informational"):
            unsettled[MANDATORY] = text
    if len(set(answers.values())) > 1:
        unsettled[MANDATORY] = ", but ".join(answers)
    return MANDATORY not in unsettled and any(answers.values())


def _is_an_id(metric: str) -> bool:
    """Rather than wording such as "ECC errors" or "Temperature"."""
    is_dotted = re.fullmatch(r"\S+\.\S+", metric)
    return bool(metric.lower() in METRICS or is_dotted or re.fullmatch(r"[^\sA-Z]+", metric))


def _unit_in(heading: str) -> str:
    """That of "Minimum (GB/s)"."""
    found = re.search(r"[(\[](?:in )?([^\s()\[\]]+)[)\]]", heading)
    return found[1] if found and unit_of(found[1]).dimension != found[1].lower() else ""


def _joined(parts: Sequence[Cell]) -> str:
    """A sign, a value and a tolerance are one clause, but two values are never one number."""
    text = ""
    for heading, _, part in parts:
        if len(parts) > 1 and _NOTHING.fullmatch(part):
            continue
        sign = "± " if "toleran" in heading.lower() and part[0].isdigit() else ""
        is_one_clause = not re.search(r"\d", text) or sign or part.startswith(("±", "+/-", "+-"))
        text += f" {sign}{part}" if is_one_clause else f"; {part}"
    return text.strip() or parts[0].text


def _take(
    item: Item, unsettled: dict[str, str], key: str, text: str, unit: str, decimal_commas: bool
) -> None:
    if key in cells.BOUNDS:
        _take_bound(item, unsettled, key, text, unit, decimal_commas)
        return
    if key == "each":
        text = re.sub(r"(?i)^(each|per|every)\s+", "", text)
    try:
        if key == "warn":
            item[key] = read_criterion(text, unit, decimal_commas=decimal_commas)
        elif key in ("one_of", "none_of"):
            item[key] = [with_unit(entry, unit) for entry in cells.from_text(key, text)]
        else:
            item[key] = cells.from_text(key, text)
    except ValueError:
        unsettled[key] = with_unit(text, unit)


def _take_bound(
    item: Item, unsettled: dict[str, str], key: str, text: str, unit: str, decimal_commas: bool
) -> None:
    """The column gives the sign, unless the cell repeats it."""
    clause = f"{key.replace('_', ' ')} {text}"
    signs = {"at_least": "≥>", "above": ">", "at_most": "≤<", "below": "<", "equals": "="}
    is_whole = not unit and re.fullmatch(r"\d+(\.\d+)? (?!max)[^\d.,\s]+", text)
    if key == "equals" and not unit and text[0] != "=":
        item[key] = text
    elif is_whole and not two_ways(text, decimal_commas=decimal_commas):
        item[key] = text  # a plan may have any unit
    else:
        own = text if text[0] in signs[key] and text[:2] not in ("=<", "=>") else clause
        _take_criterion(item, unsettled, own, unit, decimal_commas)


def _take_criterion(
    item: Item, unsettled: dict[str, str], text: str, unit: str, decimal_commas: bool
) -> None:
    try:
        keys = read_criterion(text, unit, decimal_commas=decimal_commas)
    except Unclear:
        _unsettle(unsettled, text, unit)
        return
    if any(item.get(key, value) != value for key, value in keys.items()):
        _unsettle(unsettled, text, unit)
    else:
        item |= keys


def _in_unit(text: str, unit: str) -> str:
    if with_unit("0", unit) == "0" or text.endswith(unit) or not re.search(r"\d", text):
        return text
    return f"{text} {unit}" if text[-1].isdigit() else f"{text} ({unit})"


def _unsettle(unsettled: dict[str, str], text: str, unit: str) -> None:
    text = _in_unit(text, unit)
    unsettled[CRITERION] = "; ".join(filter(None, (unsettled.get(CRITERION), text)))


def _free_name(name: str, taken: Iterable[str]) -> str:
    names = (name if n == 1 else f"{name} ({n})" for n in count(1))
    return next(one for one in names if one not in taken)


def merged(earlier: Sequence[Item], imported: Sequence[Item]) -> tuple[list[Item], int]:
    """All the requirements, and how many were replaced by a row that gives their ID.

    A row without an ID gets a free one, unless it says just what an earlier requirement does.
    An ID that is given again, as on a second sheet, gets a number.
    """
    by_id: dict[str, Item] = {}
    rows = [dict(row) for row in imported]
    for row in (row for row in rows if "id" in row):
        row["id"] = _free_name(row["id"], by_id)
        by_id[row["id"]] = row
    earlier_ids = {one.get("id") for one in earlier}
    free = (name for n in count(1) if (name := f"R-{n}") not in earlier_ids and name not in by_id)
    requirements = [by_id.get(one.get("id", ""), one) for one in earlier]
    known = [{key: value for key, value in one.items() if key != "id"} for one in requirements]
    for row in rows:
        if "id" not in row and row not in known:
            requirements.append({"id": next(free), **row})
        elif "id" in row and row["id"] not in earlier_ids:
            requirements.append(row)
    return requirements, len(earlier_ids & by_id.keys())
