"""One row of the requirements matrix."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evidence.documents.model import AnySpelling, Document, Name, OneOrMore
from evidence.metrics.spellings import plain_number
from evidence.plan.fields import Amount, Duration, LowerCase, Percentage, Statistic
from evidence.units import Quantity

Each = Literal["node", "gpu", "gpu_pair", "node_pair", "run"]
Source = Literal["specification", "reference_server", "signed_baseline"]
Label = Annotated[Name, LowerCase]
_FOR_MEASUREMENTS = ("stage", "where", "each", "by", "statistic", "across", "relative_to", "spread")


class _NoBlanks(Document):
    @classmethod
    def _blank(cls, key: str) -> None:
        raise ValueError(f"`{key}` has no value. Fill it in or remove it.")


class Spread(_NoBlanks):
    between: Annotated[Literal["gpus", "runs", "nodes"], AnySpelling]
    at_most: Percentage


class Requirement(_NoBlanks):
    id: Name
    title: str = ""
    #: Only an attested requirement has none.
    stage: Annotated[OneOrMore[Name], Field(min_length=1)] = ()
    metric: Annotated[Name, LowerCase]
    #: How it is measured, in words. Printed, never judged.
    method: str = ""
    #: What the register prints beside the result, such as the data type. Never judged.
    setup: dict[Name, str] = {}
    #: The tool whose result may stand in for a test that was skipped.
    substitute: Name | None = None
    #: The id of the plan's artifact that holds its evidence.
    artifact: Name | None = None
    where: dict[Label, Annotated[OneOrMore[Name], Field(min_length=1)]] = {}
    each: Annotated[Each, AnySpelling] = "node"
    by: OneOrMore[Label] = ()
    statistic: Statistic = "every"
    across: Statistic | None = None
    at_least: Amount | None = None
    at_most: Amount | None = None
    above: Amount | None = None
    below: Amount | None = None
    equals: Name | None = None
    relative_to: Name | None = None
    spread: Spread | None = None
    max_gap: Duration | None = None
    informational: bool = False
    source: Annotated[Source, AnySpelling] | None = None
    #: Which clause, server or baseline the threshold comes from.
    source_note: str = ""

    @cached_property
    def bounds(self) -> dict[str, Quantity]:
        """The numeric bounds by key, `equals` among them if it is a number."""
        given = {
            "at_least": self.at_least,
            "above": self.above,
            "at_most": self.at_most,
            "below": self.below,
            "equals": plain_number(self.equals or ""),
        }
        return {key: bound for key, bound in given.items() if bound is not None}

    @property
    def wanted_dimension(self) -> str | None:
        """The dimension that the bounds demand; None if any will do."""
        bounds = list(self.bounds.values())
        if self.relative_to or self.across == "count" or not bounds:
            return None
        # Zero is zero in any unit.
        return bounds[0].dimension if any(bound.unit or bound.amount for bound in bounds) else None

    @property
    def is_attested(self) -> bool:
        """A person answers the question in its title, and the other party countersigns."""
        return self.metric == "attested"

    @property
    def subjects(self) -> Each:
        """What must be present: a spread between cards needs every card."""
        between_cards = self.spread is not None and self.spread.between == "gpus"
        return "gpu" if between_cards and self.each == "node" else self.each

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        bounded = bool(self.bounds or self.equals or self.spread)
        if self.informational and (bounded or self.source):
            raise ValueError("an informational requirement takes no bound and no source.")
        if not self.informational and not bounded:
            raise ValueError(
                "a mandatory requirement needs a bound (at_least, at_most, above, below, equals "
                "or spread). Mark it `informational: true` if it is only to be reported."
            )
        if not self.informational and self.source is None:
            raise ValueError(
                "say where the threshold comes from with `source`: specification, "
                "reference_server or signed_baseline."
            )
        if not self.stage and not self.is_attested:
            raise ValueError("`stage` is required.")
        if self.is_attested:
            for key in sorted(self.model_fields_set & set(_FOR_MEASUREMENTS)):
                raise ValueError(f"an attested requirement takes no `{key}`.")
            if not self.title:
                raise ValueError("an attested requirement needs its question as `title`.")
        self._check_bounds()
        self._check_comparisons()
        return self

    def _check_bounds(self) -> None:
        dimensions = {bound.dimension for bound in self.bounds.values()}
        if len(dimensions) > 1:
            raise ValueError("its bounds are in units that do not convert to each other.")
        lows = [self.bounds[key].amount for key in ("at_least", "above") if key in self.bounds]
        highs = [self.bounds[key].amount for key in ("at_most", "below") if key in self.bounds]
        if lows and highs and max(lows) > min(highs):
            raise ValueError("its lower bound is above its upper bound, so nothing can pass.")
        if self.equals and "equals" not in self.bounds:
            computed = self.statistic not in ("every", "last") or self.across or self.spread
            if computed or self.bounds or self.relative_to:
                raise ValueError(f"`equals: {self.equals}` is no number, so it must stand alone.")
        if self.statistic == "count" and not self.relative_to and dimensions - {""}:
            raise ValueError("a count has no unit.")

    def _check_comparisons(self) -> None:
        if self.relative_to and any(b.dimension != "percent" for b in self.bounds.values()):
            raise ValueError("with `relative_to`, bounds are percentages, such as `95 %`.")
        if self.across in ("every", "last", "increase"):
            raise ValueError(f"`across: {self.across}` has no meaning for a set of subjects.")
        if self.across in ("mean", "sum") and "percentile" in (*self.where, *self.by):
            raise ValueError("percentiles cannot be averaged or added. Use `across: max`.")
        between = self.spread and self.spread.between
        if (between == "gpus" and self.each in ("run", "node_pair")) or (
            between == "nodes" and self.each == "run"
        ):
            raise ValueError(f"a spread between {between} does not go with `each: {self.each}`.")
