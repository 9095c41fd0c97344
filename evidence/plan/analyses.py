"""Figures that a plan derives from a workload's own results."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evidence.documents.model import AnySpelling, Document, Misplaced, Name
from evidence.plan.fields import Amount
from evidence.plan.units import Quantity

YIELDS = {
    "mfu": ("train.mfu",),
    "scaling": ("scaling.efficiency",),
    "cost": ("cost.per_million_tokens", "cost.per_step", "cost.per_sample", "cost.per_request"),
    "interference": (
        *("interference.slowdown", "interference.added_time"),
        *("interference.wall_clock", "interference.gpu_hours"),
    ),
}
_REQUIRED = {
    "mfu": ("peak_per_gpu",),
    "scaling": ("base",),
    "cost": ("currency", "per_gpu_hour"),
    "interference": ("clean", "steps_per_night"),
}
_DIMENSIONS = {"peak_per_gpu": "flop/s", "checkpoint": "time", "contention": "time"}


class Analysis(Document):
    KEYS: ClassVar[dict[str, tuple[str, ...]]] = {
        "mfu": ("parameters", "flops_per_token", "peak_per_gpu"),
        "scaling": ("base",),
        "cost": ("currency", "per_gpu_hour", "other_per_hour"),
        "interference": ("clean", "steps_per_night", "checkpoint", "contention"),
    }

    kind: Annotated[Literal["mfu", "scaling", "cost", "interference"], AnySpelling]
    stage: Name
    parameters: Amount | None = None
    flops_per_token: Amount | None = None
    peak_per_gpu: Amount | None = None
    base: Name | None = None
    currency: Name | None = None
    per_gpu_hour: Amount | None = None
    other_per_hour: Amount | None = None
    clean: Name | None = None
    steps_per_night: Annotated[int, Field(ge=1, le=10**9)] | None = None
    checkpoint: Amount | None = None
    contention: Amount | None = None

    @property
    def reference(self) -> str | None:
        """The stage that it is held against."""
        return self.base or self.clean

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for key in sorted(self.model_fields_set - {"kind", "stage", *self.KEYS[self.kind]}):
            raise Misplaced(f"`{key}` does not belong to an analysis of {self.kind}.", key)
        for key in (key for key in _REQUIRED[self.kind] if getattr(self, key) is None):
            raise ValueError(f"`{key}` has no value. Fill it in.")
        if self.kind == "mfu" and (self.parameters is None) == (self.flops_per_token is None):
            raise ValueError("give either `parameters` or `flops_per_token`.")
        for key in self.KEYS[self.kind]:
            if isinstance(given := getattr(self, key), Quantity):
                self._check_amount(key, given)
        return self

    def _check_amount(self, key: str, given: Quantity) -> None:
        dimension = _DIMENSIONS.get(key, "")
        if (
            given.amount
            and given.dimension != dimension
            and not (given.unit and given.unit == self.currency)
        ):
            raise Misplaced(
                f"`{key}` must be {f'a {dimension}' if dimension else 'a plain number'}.", key
            )
        if given.amount < 0 or (self.kind == "mfu" and not given.amount):
            raise Misplaced(f"`{key}` must be above 0.", key)
