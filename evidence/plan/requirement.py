"""One row of the requirements matrix."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evidence.cards import CARD_LABELS
from evidence.documents.model import AnySpelling, Name, OneOrMore, Problems
from evidence.metrics.spellings import plain_number
from evidence.plan.criteria import Criteria, Names, NoBlanks, Values, one_value
from evidence.plan.fields import Duration, LowerCase, Statistic
from evidence.units import Quantity

Each = Literal["node", "gpu", "gpu_pair", "node_pair", "run"]
Source = Literal["specification", "reference_server", "signed_baseline"]
Label = Annotated[Name, LowerCase]
#: In `where` and `except` it chooses by the observation's value, rather than by a label.
VALUE = "value"
_FOR_MEASUREMENTS = {
    *("stage", "where", "except", "each", "by", "statistic", "matching", "across", "relative_to"),
    *("spread", "same", "one_of", "none_of", "version_at_least", "version_below", "warn"),
}


class _Question(NoBlanks):
    """What is measured. It is a class of its own so that these keys are written first."""

    id: Name
    title: str = ""
    #: Only an attested requirement has none.
    stage: Names = ()
    metric: Annotated[Name, LowerCase]
    #: How it is measured, in words. Printed, never judged.
    method: str = ""
    #: What the register prints beside the result, such as the data type. Never judged.
    setup: dict[Name, str] = {}
    #: The tool whose result may stand in for a test that was skipped.
    substitute: Name | None = None
    #: The id of the plan's artifact that holds its evidence.
    artifact: Name | None = None
    #: The party that owes its evidence, where no artifact says so. Printed, never judged.
    owner: Annotated[Literal["customer", "supplier"], AnySpelling] | None = None
    where: dict[Label, Names] = {}
    #: Observations that fit all of these are left out.
    excepted: dict[Label, Names] = Field({}, alias="except")
    each: Annotated[Each, AnySpelling] = "node"
    by: OneOrMore[Label] = ()
    statistic: Statistic = "every"
    #: The values whose `share` is taken.
    matching: Values = ()
    across: Statistic | None = None


class Requirement(Criteria, _Question):
    #: Breaking only these gives a warning.
    warn: Criteria | None = None
    relative_to: Name | None = None
    max_gap: Duration | None = None
    informational: bool = False
    source: Annotated[Source, AnySpelling] | None = None
    #: Which clause, server or baseline the threshold comes from.
    source_note: str = ""
    #: The other columns of the buyer's spreadsheet, by their headings. Never judged.
    notes: dict[Name, str] = {}

    @property
    def levels(self) -> tuple[Criteria, ...]:
        """What must hold to pass, then what must hold to pass without a warning."""
        return (self, self.warn) if self.warn else (self,)

    @cached_property
    def limits(self) -> list[Quantity]:
        """The numeric bounds of both levels."""
        return [bound for level in self.levels for bound in level.bounds.values()]

    @property
    def bound_keys(self) -> set[str]:
        return {key for level in self.levels for key in level.bounds}

    @property
    def has_spread(self) -> bool:
        return any(level.spread for level in self.levels)

    @property
    def tells_values_apart(self) -> bool:
        """Each distinct value is judged, and not only the lowest and the highest."""
        return any(level.names_values or level.same for level in self.levels)

    @property
    def is_about_identity(self) -> bool:
        """It asks what something is, rather than how well it does."""
        return self.tells_values_apart or any(level.equals for level in self.levels)

    @property
    def needs_some(self) -> bool:
        """A count of it can be too low."""
        floors = (
            one for level in self.levels for one in (level.at_least, level.bounds.get("equals"))
        )
        has_a_floor = any(floor and floor.amount > 0 for floor in floors)
        return has_a_floor or any(one.above or one.one_of or one.same for one in self.levels)

    @property
    def wanted_dimension(self) -> str | None:
        """The dimension that the bounds demand of readings; None if any will do."""
        bounds = self.limits
        if self.relative_to or self.across == "count" or self.statistic == "share" or not bounds:
            return None
        # Zero is zero in any unit.
        return bounds[0].dimension if any(bound.unit or bound.amount for bound in bounds) else None

    @property
    def is_attested(self) -> bool:
        """A person answers the question in its title, and the other party countersigns."""
        return self.metric == "attested"

    @cached_property
    def compared_between(self) -> set[str]:
        """`gpus`, `runs` or `nodes`, for each spread and each `same`."""
        spreads = {level.spread.between for level in self.levels if level.spread}
        return {*spreads, *(level.same for level in self.levels if level.same)}

    @property
    def subjects(self) -> Each:
        """What must be present: a comparison between cards needs every card."""
        return "gpu" if "gpus" in self.compared_between and self.each == "node" else self.each

    @property
    def subject_labels(self) -> tuple[str, ...]:
        """Labels in `where` that choose subjects, rather than values within each subject."""
        return {
            "run": (),
            "node": ("node",),
            "gpu": ("node", *CARD_LABELS),
            "gpu_pair": ("node", "src", "dst"),
            "node_pair": ("src", "dst"),
        }[self.subjects]

    @property
    def excepts_subjects(self) -> bool:
        return bool(self.excepted) and self.excepted.keys() <= set(self.subject_labels)

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        checks = (self._lacks(), self._unfit_bounds(), self._unfit_choices(), self._unfit_warning())
        if problems := list(dict.fromkeys(problem for check in checks for problem in check)):
            raise Problems(*problems)
        return self

    def _lacks(self) -> Iterator[str]:
        bounded = bool(self.judges_values or self.spread or self.warn)
        if self.informational and (bounded or self.source):
            yield "an informational requirement takes no bound and no source."
        if not self.informational and not bounded:
            yield (
                "a mandatory requirement needs a bound (at_least, at_most, above, below, equals, "
                "one_of, none_of, version_at_least, version_below, same, spread or warn). Mark it "
                "`informational: true` if it is only to be reported."
            )
        if not self.informational and self.source is None:
            yield (
                "say where the threshold comes from with `source`: specification, "
                "reference_server or signed_baseline."
            )
        if self.owner and self.artifact:
            yield "`owner` goes only where there is no `artifact`, which has an owner itself."
        if not self.stage and not self.is_attested:
            yield "`stage` is required."
        if self.is_attested:
            for key in sorted(self.as_json().keys() & _FOR_MEASUREMENTS):
                yield f"an attested requirement takes no `{key}`."
            if not self.title:
                yield "an attested requirement needs its question as `title`."

    def _unfit_bounds(self) -> Iterator[str]:
        dimensions = {bound.dimension for bound in self.limits}
        if len(dimensions) > 1:
            yield "its bounds are in units that do not convert to each other."
        else:
            yield from (problem for level in self.levels for problem in level.contradictions())
        is_computed = bool(self.statistic not in ("every", "last") or self.across)
        is_numeric = is_computed or self.has_spread or self.relative_to
        is_ordered = is_numeric or self.bound_keys - {"equals"}
        for level in self.levels:
            if level.equals and "equals" not in level.bounds and (is_numeric or self.limits):
                yield f"`equals: {level.equals}` is no number, so it must stand alone."
            if level.bounds_versions and is_ordered:
                key = "version_at_least" if level.version_at_least else "version_below"
                yield f"`{key}` compares text, so it goes with no statistic or numeric bound."
            for key, entries in (("one_of", level.one_of), ("none_of", level.none_of)):
                numbers = [plain_number(entry) for entry in entries]
                dimensions |= {number.dimension for number in numbers if number}
                if entries and (self.across or self.relative_to):
                    yield f"`{key}` does not go with `across` or `relative_to`."
                elif is_ordered and None in numbers:
                    yield f"`{key}` must list numbers here, not `{entries[numbers.index(None)]}`."
        if self.relative_to:
            if any(bound.dimension != "percent" for bound in self.limits):
                yield "with `relative_to`, bounds are percentages, such as `95 %`."
        elif self.statistic == "count" and dimensions - {""}:
            yield "a count has no unit."
        elif self.statistic == "share" and self.across != "count" and dimensions - {"percent"}:
            yield "the bounds of a `statistic: share` are percentages, such as `95 %`."

    def _unfit_choices(self) -> Iterator[str]:
        for entry in (*self.where.get(VALUE, ()), *self.excepted.get(VALUE, ())):
            try:
                one_value(entry)
            except ValueError as error:
                yield str(error)
        if self.statistic == "share" and not self.matching:
            yield "`matching` must list the values whose share is taken."
        if self.matching and self.statistic != "share":
            yield "`matching` goes only with `statistic: share`."
        if self.statistic == "increase" and VALUE in (*self.where, *self.excepted):
            yield "`statistic: increase` needs all a counter's readings, whatever their value."
        if VALUE in self.by:
            yield "`by` takes labels, and `value` is none."
        if self.across in ("every", "last", "increase", "share"):
            yield f"`across: {self.across}` has no meaning for a set of subjects."
        if self.across in ("mean", "sum") and "percentile" in (*self.where, *self.by):
            yield "percentiles cannot be averaged or added. Use `across: max`."
        if self.across and self.excepts_subjects:
            yield "with `across`, choose the subjects with `where` rather than `except`."
        for level in self.levels:
            between = level.spread and level.spread.between
            if (between == "gpus" and self.each in ("run", "node_pair")) or (
                between == "nodes" and self.each == "run"
            ):
                yield f"a spread between {between} does not go with `each: {self.each}`."
            if level.same and self.each in ("run", "node_pair"):
                yield f"`same: {level.same}` does not go with `each: {self.each}`."
            if level.same and (self.across or self.relative_to):
                yield f"`same: {level.same}` does not go with `across` or `relative_to`."

    def _unfit_warning(self) -> Iterator[str]:
        if self.warn is None or len({bound.dimension for bound in self.limits}) > 1:
            return
        if not (self.warn.judges_values or self.warn.spread):
            yield "`warn` needs a bound, such as `warn: {at_least: 550 TFLOP/s}`."
        for key in self.warn.looser_than(self):
            yield f"`warn` must be stricter than the bound that fails, and its `{key}` is looser."
