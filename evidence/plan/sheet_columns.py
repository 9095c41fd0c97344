"""What the columns of a requirements matrix may hold, and a first guess at which holds what."""

import re
from collections.abc import Sequence
from typing import get_args

from evidence.documents.tree import schema_key
from evidence.plan import cells
from evidence.plan.requirement import Source

#: Those of an export, which are a requirement's own keys.
COLUMNS = (
    *("id", "title", "stage", "metric", "method", "where", "except", "each", "by", "statistic"),
    *("matching", "across", *cells.BOUNDS, "one_of", "none_of", "version_at_least"),
    *("version_below", "same", "warn", "relative_to", "spread", "max_gap", "informational"),
    *("source", "source_note"),
    *("artifact", "owner", "setup", "substitute"),
)
#: Columns that only other people's sheets have. A note is kept under its heading.
CRITERION, UNIT, MANDATORY, NOTE = "criterion", "unit", "mandatory", "notes"
#: A criterion may have its sign, its value and its tolerance in a column each.
REPEATABLE = (CRITERION, NOTE, "")
_SYNONYMS = {
    "id": "no nr # № ref check_id requirement_id req_id test_id item_no req_no test_no",
    "title": (
        "requirement name description check parameter item test_item check_item test_name "
        "test_case characteristic"
    ),
    "stage": "phase test_stage test_phase",
    "metric": "quantity measured_quantity",
    "method": "test test_method tool procedure verification verification_method",
    "at_least": "min minimum lower_bound lower_limit min_value lsl",
    "at_most": "max maximum upper_bound upper_limit max_value usl",
    "informational": "optional",
    "one_of": "allowed_values",
    "none_of": "banned_values",
    "version_at_least": "min_version minimum_version",
    "warn": "warning warning_level warning_threshold",
    "source": "source_of_the_threshold threshold_source",
    "source_note": "clause reference",
    CRITERION: (
        "criterion criteria threshold limit limits allowed allowed_deviation acceptance_criterion "
        "acceptance_criteria pass_criterion pass_criteria pass/fail_criteria expected "
        "expected_value expected_result required_value value target nominal specification spec "
        "operator sign comparison tolerance"
    ),
    UNIT: "unit units uom unit_of_measure",
    MANDATORY: "mandatory required kind type priority m/o mandatory/optional",
}
_MEANINGS = {word: key for key, words in _SYNONYMS.items() for word in words.split()}
YES = ("yes", "y", "true", "1", "x", "✓", "✔")
NO = ("no", "n", "false", "0")
MUST = ("mandatory", "required", "must", "must have", "shall", "m", "obligatory")
NEED_NOT = ("informational", "optional", "o", "info", "informative", "nice to have", "desirable")
_SIGNED_OR_NUMERIC = re.compile(r"[<>=≤≥±\d]|(not?|at) (more|less|least|most)|pass", re.IGNORECASE)


def guess(heading: str) -> str:
    """By the heading alone, less any remark in brackets. Empty if it is unknown."""
    key = schema_key(re.sub(r"[(\[].*|[.:?*]", "", heading, flags=re.DOTALL))
    return key if key in COLUMNS else _MEANINGS.get(key, "")


def guesses(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A meaning for each column. What is unknown, or belies its heading, is a note."""
    columns = [[row[at] for row in rows if row[at]] for at in range(len(header))]
    found = [_by_content(name, own) for name, own in zip(header, columns, strict=True)]
    naming = [at for at, meaning in enumerate(found) if meaning in ("title", "metric", "method")]
    if {CRITERION, *cells.BOUNDS}.isdisjoint(found):
        # After "Parameter", a column "Requirement" holds the criteria.
        for at in naming[1:]:
            if 2 * sum(bool(_SIGNED_OR_NUMERIC.match(t)) for t in columns[at]) > len(columns[at]):
                found[at] = CRITERION
    if "title" not in found:
        tests = (name.casefold() == "test" for name in header)
        found = ["title" if is_a_test else one for one, is_a_test in zip(found, tests, strict=True)]
    return [
        meaning if meaning in REPEATABLE or meaning not in found[:at] else NOTE
        for at, meaning in enumerate(found)
    ]


def _by_content(heading: str, texts: Sequence[str]) -> str:
    meaning, words = guess(heading), {text.casefold() for text in texts}
    is_vague = meaning == MANDATORY and not re.search(r"(?i)mandatory|m/o", heading)
    if is_vague and words.isdisjoint(word for word in (*MUST, *NEED_NOT) if len(word) > 1):
        # "Priority: 0" and "Required: 0" must not make a row optional.
        return CRITERION if "required" in heading.lower() and words - {"yes", "no"} else NOTE
    if meaning == "source" and words and set(get_args(Source)).isdisjoint(map(schema_key, words)):
        return "source_note"
    if meaning == "owner" and words - {"customer", "supplier"}:
        return NOTE
    return meaning or NOTE
