"""The requirements matrix as the customer's spreadsheet, both ways."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, islice
from typing import Any

import openpyxl

from evidence.documents.tree import schema_key
from evidence.errors import InvalidDocument
from evidence.formats.decoding import decode
from evidence.plan import cells

COLUMNS = (
    *("id", "title", "stage", "metric", "method", "where", "except", "each", "by", "statistic"),
    *("matching", "across", *cells.BOUNDS, "one_of", "none_of", "version_at_least"),
    *("version_below", "same", "warn", "relative_to", "spread", "max_gap", "informational"),
    *("source", "source_note"),
    *("artifact", "setup", "substitute"),
)
#: Columns that only other people's sheets have.
CRITERION, UNIT, MANDATORY = "criterion", "unit", "mandatory"
_SYNONYMS = {
    "id": "no no. # ref check_id requirement_id",
    "title": "requirement name description check",
    "stage": "phase test_stage",
    "metric": "quantity measured_quantity",
    "method": "test test_method tool",
    "at_least": "min minimum lower_bound",
    "at_most": "max maximum upper_bound",
    "one_of": "allowed_values",
    "none_of": "banned_values",
    "version_at_least": "min_version minimum_version",
    "warn": "warning warning_level warning_threshold",
    "source": "source_of_the_threshold threshold_source",
    "source_note": "clause reference",
    CRITERION: "criterion threshold limit allowed allowed_deviation acceptance_criterion",
    UNIT: "unit units",
    MANDATORY: "mandatory kind type",
}
_YES, _NO = ("yes", "y", "true", "1", "x", "mandatory", "required"), ("no", "n", "false", "0")
MOST_BYTES, MOST_ROWS, MOST_COLUMNS = 4 * 2**20, 5000, 60
MOST_PROBLEMS = 50


def read_rows(content: bytes) -> list[list[str]]:
    """The header, which may stand under title rows, and the rows below it."""
    if len(content) > MOST_BYTES:
        raise InvalidDocument(f"A matrix may have {MOST_BYTES // 2**20} MiB.")
    is_a_workbook = content.startswith(b"PK")
    rows = _first_sheet(content) if is_a_workbook else _text(decode(content))
    rows = [[_cell(text) for text in row[:MOST_COLUMNS]] for row in rows]
    rows = [row for row in rows if any(row)]
    if not 2 <= len(rows) <= MOST_ROWS:
        raise InvalidDocument(f"Expected a header and from 1 to {MOST_ROWS - 1:,} requirements.")
    first = max(
        range(min(len(rows) - 1, 30)),
        key=lambda n: (sum(map(bool, map(guess, rows[n]))), sum(map(bool, rows[n])), -n),
    )
    width = max(n + 1 for row in rows[first:] for n, text in enumerate(row) if text)
    return [(row + [""] * width)[:width] for row in rows[first:]]


def _cell(text: str) -> str:
    return re.sub(r"^'(?=[=+\-@])", "", text.strip())


def _text(text: str) -> list[list[str]]:
    if "\0" in text:
        raise InvalidDocument("It is neither CSV nor xlsx. Save it as one of those.")
    try:
        tried = [
            list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=d), 2 * MOST_ROWS))
            for d in ",;\t"
        ]
    except csv.Error as error:
        raise InvalidDocument(f"It is not readable CSV: {error}.") from None
    return max(
        tried,
        key=lambda rows: max(
            ((sum(map(bool, map(guess, row))), len(row)) for row in rows[:30]), default=(0, 0)
        ),
    )


def _first_sheet(content: bytes) -> list[list[str]]:
    return next(workbook_sheets(content, 2 * MOST_ROWS), ("", []))[1]


def workbook_sheets(content: bytes, most: int) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's title and its first rows, as they are shown."""

    def shown(cell: Any) -> str:
        is_number = isinstance(cell.value, int | float) and not isinstance(cell.value, bool)
        if is_number and "%" in (cell.number_format or ""):
            return f"{cell.value * 100:.12g} %"
        return "" if cell.value is None else f"{cell.value:.15g}" if is_number else str(cell.value)

    try:
        if (
            sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
            > 16 * MOST_BYTES
        ):
            raise InvalidDocument("The workbook expands to more than a matrix needs.")
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            rows = islice(sheet.iter_rows(max_col=MOST_COLUMNS), most)
            yield sheet.title, [list(map(shown, row)) for row in rows]
    except InvalidDocument:
        raise
    except Exception:  # openpyxl has no one error for a damaged file
        raise InvalidDocument("The workbook is damaged. Save it again as xlsx or CSV.") from None


def guess(heading: str) -> str:
    key = schema_key(heading.strip())
    named = (name for name, words in _SYNONYMS.items() if key in words.split())
    return key if key in COLUMNS else next(named, "")


def requirements_from(
    rows: Sequence[Sequence[str]], meanings: Sequence[str]
) -> list[dict[str, Any]]:
    """As they were typed. What is wrong with one shows in the editor."""
    if twice := {name for name in meanings if name and meanings.count(name) > 1}:
        raise InvalidDocument(f"Two columns are both taken as {min(twice)}.")
    found = []
    problems: list[str] = []
    for number, row in enumerate(rows, 1):
        given = {name: text for name, text in zip(meanings, row, strict=True) if name and text}
        faults: list[str] = []
        found.append(_requirement(given, faults))
        problems += (f"Requirement {given.get('id', number)}: {fault}" for fault in faults)
    if problems:
        raise InvalidDocument(*problems[:MOST_PROBLEMS])
    return found


def merged(
    earlier: Sequence[dict[str, Any]], imported: Sequence[dict[str, Any]]
) -> tuple[list[dict[str, Any]], int]:
    """All the requirements, and how many were replaced by a row that gives their ID.

    A row without an ID gets a free one, unless it says just what an earlier requirement does.
    """
    by_id = {row["id"]: row for row in imported if "id" in row}
    if len(by_id) < sum("id" in row for row in imported):
        raise InvalidDocument("Two rows have the same ID.")
    earlier_ids = {one.get("id") for one in earlier}
    free = (name for n in count(1) if (name := f"R-{n}") not in earlier_ids and name not in by_id)
    requirements = [by_id.get(one.get("id"), one) for one in earlier]
    known = [{key: value for key, value in one.items() if key != "id"} for one in requirements]
    for row in imported:
        if "id" not in row and row not in known:
            requirements.append({"id": next(free), **row})
        elif "id" in row and row["id"] not in earlier_ids:
            requirements.append(row)
    return requirements, len(earlier_ids & by_id.keys())


def _requirement(given: dict[str, str], faults: list[str]) -> dict[str, Any]:
    """Each cell that cannot be read adds to `faults`."""
    for clause in cells.clauses(given.pop(CRITERION, "")):
        with _noting(faults):
            key, text = cells.criterion(clause)
            if given.setdefault(key, text) != text:
                raise ValueError(f"its bound is given twice, as {given[key]} and {text}.")
    if "each" in given:
        given["each"] = re.sub(r"^(each|per|every)\s+", "", given["each"], flags=re.IGNORECASE)
    unit = given.pop(UNIT, "")
    kinds = {key: given.pop(key).lower() for key in ("informational", MANDATORY) if key in given}
    odd = (word for word in kinds.values() if word not in (*_YES, *_NO, "informational"))
    faults += (f"say yes or no instead of `{word}`." for word in odd)
    reported = (
        kinds.get("informational", "no") not in (*_NO, "mandatory")
        or kinds.get(MANDATORY, "yes") not in _YES
    )
    typed = {}
    for key, text in given.items():
        with _noting(faults):
            typed[key] = cells.from_text(key, text)
    for level in (typed, typed.get("warn", {})):
        level |= {key: _amount(level[key], unit) for key in cells.BOUNDS if key in level}
        for key in level.keys() & {"one_of", "none_of"}:
            level[key] = [_with_unit(entry, unit) for entry in level[key]]
    return typed | ({"informational": "true"} if reported else {})


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        faults.append(str(error))


def _amount(text: str, unit: str) -> str:
    # Only a comma that cannot be one of thousands is taken for a decimal mark.
    return _with_unit(re.sub(r"^(\d+),(\d{1,2}|\d{4,})(?![\d,.])", r"\1.\2", text), unit)


def _with_unit(text: str, unit: str) -> str:
    return f"{text} {unit}" if unit and re.fullmatch(r"[-+\d., ]+", text) else text


def _table(requirements: Iterable[Mapping[str, Any]]) -> list[list[str]]:
    rows = ([cells.to_text(key, item.get(key), "; ") for key in COLUMNS] for item in requirements)
    return [[key.replace("_", " ").capitalize() for key in COLUMNS], *rows]


def as_csv(requirements: Iterable[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    rows = ([re.sub(r"^\s*(?=[=+\-@])", "'", cell) for cell in row] for row in _table(requirements))
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def as_workbook(requirements: Iterable[Mapping[str, Any]]) -> bytes:
    book, content = openpyxl.Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "Requirements", "C2"
    for down, row in enumerate(_table(requirements), 1):
        for along, text in enumerate(row, 1):
            cell = sheet.cell(down, along, re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text))
            cell.data_type, cell.number_format = "s", "@"  # never a formula
            width = sheet.column_dimensions[cell.column_letter]
            width.width = min(max(width.width, len(text) + 2), 50)
    book.save(content)
    return content.getvalue()
