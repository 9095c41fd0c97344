"""What keeps evidence from passing a requirement, and what would settle it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from pydantic import PlainSerializer

#: A set's own order differs from one process to the next.
_IN_ORDER = PlainSerializer(sorted, return_type=list, when_used="json")


@dataclass(frozen=True)
class Source:
    """A line of a raw file."""

    #: The file's path within its run.
    file: str
    line: int | None = None
    #: The path inside that file, if it is a zip or tar.
    member: str | None = None
    #: How far into the run the reading lies, if it has a place in time.
    seconds: float | None = None

    @property
    def path(self) -> str:
        return f"{self.file}/{self.member}" if self.member else self.file


class Reason(StrEnum):
    MISSING_RUN = "missing_run"
    MISSING_SUBJECT = "missing_subject"
    NO_DATA = "no_data"
    UNAVAILABLE = "unavailable"
    NOT_TESTED = "not_tested"
    INCOMPLETE_RUN = "incomplete_run"
    DIFFERENT_CONFIGURATION = "different_configuration"
    BEFORE_AGREEMENT = "before_agreement"
    GAP = "gap"
    TOOL_FAILURE = "tool_failure"
    COUNTER_RESET = "counter_reset"
    TOO_FEW_SAMPLES = "too_few_samples"
    UNIT_MISMATCH = "unit_mismatch"
    NO_REFERENCE = "no_reference"
    WITHHELD = "withheld"
    DAMAGED_FILE = "damaged_file"
    CHANGED_SYSTEM = "changed_system"
    NOT_ATTESTED = "not_attested"
    ANOTHER_TIME = "another_time"
    ANOTHER_NODE = "another_node"
    TOO_SHORT = "too_short"
    COUNTED_TWICE = "counted_twice"
    CONFLICTING = "conflicting"
    CUT_OFF = "cut_off"
    LEFT_OUT = "left_out"
    UNMATCHED_RECORD = "unmatched_record"
    WINDOW_OPEN = "window_open"
    UNREPAIRED_CULPRIT = "unrepaired_culprit"

    @property
    def hides_evidence(self) -> bool:
        """Something that was not read may hold a failing value."""
        return self in (Reason.WITHHELD, Reason.DAMAGED_FILE, Reason.CUT_OFF, Reason.LEFT_OUT)


# A complete run counts until one of these takes it out, so only repeating it settles nothing.
_WITH_A_RERUN = {
    "again": "as an agreed rerun or after an agreed repair",
    "take_out": "void or replace",
}
_WITH_NONE = {"again": "after an agreed repair", "take_out": "void"}
_SET_ASIDE = "have both parties mark this one as an attachment"
_REMEDIES = {
    Reason.MISSING_RUN: "Run the stage there, and add the run",
    Reason.MISSING_SUBJECT: "Add the output that shows it",
    Reason.NO_DATA: "Add a file that shows it",
    Reason.UNAVAILABLE: "Repeat the run so that it can be read, {again}",
    Reason.NOT_TESTED: "Repeat the run so that the test takes place, {again}",
    Reason.INCOMPLETE_RUN: "Repeat it, and have both parties {take_out} this one",
    Reason.DIFFERENT_CONFIGURATION: "Repeat it as agreed, and have both parties void this one",
    Reason.BEFORE_AGREEMENT: "Have both parties admit the earlier runs, or repeat the stage",
    Reason.GAP: "Add the readings of that time, or repeat the run {again}",
    Reason.TOOL_FAILURE: "Mend the cause, and repeat the run {again}",
    Reason.COUNTER_RESET: "Repeat the run without a reset, {again}",
    Reason.TOO_FEW_SAMPLES: "Add more results",
    Reason.UNIT_MISMATCH: "Give the unit in the file, or agree the bound in the file's unit",
    Reason.NO_REFERENCE: "Add a sound reference",
    Reason.WITHHELD: "Its owner can release it",
    Reason.DAMAGED_FILE: f"Add it whole, and {_SET_ASIDE}",
    Reason.CHANGED_SYSTEM: "Repeat it, or agree that the two are equivalent",
    Reason.NOT_ATTESTED: "One party gives it with its evidence, and the other countersigns",
    Reason.ANOTHER_TIME: "Add this run's own output, or correct the run's times or `timezone`",
    Reason.ANOTHER_NODE: "Add this node's own output",
    Reason.TOO_SHORT: "Add the whole test's output, or repeat it for that long {again}",
    Reason.COUNTED_TWICE: f"Add this run's own output, and {_SET_ASIDE}",
    Reason.CONFLICTING: "Mend the cause, and repeat the run {again}",
    Reason.CUT_OFF: f"Add it whole, and {_SET_ASIDE}",
    Reason.LEFT_OUT: f"Add a sound copy, and {_SET_ASIDE}",
    Reason.UNMATCHED_RECORD: "Correct the record, or add what it speaks of",
    Reason.WINDOW_OPEN: "Go on with the stage until it has",
    Reason.UNREPAIRED_CULPRIT: "Mend it, record the repair for this stage, and repeat the stage",
}


@dataclass(frozen=True)
class Doubt:
    """A figure inherits each doubt that overlaps it. It can then fail, but never pass."""

    reason: Reason
    #: What is wrong, as a clause.
    what: str
    nodes: tuple[str, ...]
    source: Source | None = None
    #: What would settle it, where the usual step for its reason would not.
    remedy: str = ""
    #: The metrics that it bears on. None for all.
    metrics: Annotated[frozenset[str], _IN_ORDER] | None = None
    #: The key of the only card that it bears on.
    card: str | None = None
    #: It bears only on readings that agree with these, or lack them.
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)
    #: The numbers of the run's outputs whose readings it bears on. None for all.
    outputs: Annotated[frozenset[int], _IN_ORDER] | None = None
    #: It comes from before/ or after/, which most requirements do not see.
    in_snapshot: bool = False
    #: The tool only warned, so a pass becomes a warning.
    is_warning: bool = False
    #: Another doubt states its cause, so people are not told of this one.
    is_explained: bool = False

    def bears_on(self, metric: str) -> bool:
        # An unreadable table shows only the letters of what may be its metrics' names.
        letters = re.sub(r"[\W_]+", "", metric)
        return self.metrics is None or metric in self.metrics or letters in self.metrics

    @property
    def sentence(self) -> str:
        return self.in_words(has_rerun_left=False)

    def in_words(self, *, has_rerun_left: bool) -> str:
        usual = _REMEDIES[self.reason].format_map(_WITH_A_RERUN if has_rerun_left else _WITH_NONE)
        what = self.what if self.what.endswith((".", "?")) else f"{self.what}."
        return f"{what} {self.remedy or usual}."
