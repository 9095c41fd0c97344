"""What every analysis works with, and what it gives: a value with its formula."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from evidence.doubts import Doubt, Reason, Source
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.workload.inputs import Basis, Mark
from evidence.plan.analyses import Analysis
from evidence.plan.schema import Plan
from evidence.runs.description import repeats_among
from evidence.units import Quantity

RATES = ("tokens/s", "samples/s", "requests/s", "")


class CannotWorkOut(Exception):
    def __init__(self, reason: Reason, what: str) -> None:
        self.reason, self.what = reason, what


@dataclass(frozen=True)
class Worked:
    #: In `unit`.
    value: Fraction
    unit: str
    formula: str


def shown(value: Fraction | float) -> str:
    number = float(value)
    return f"{number:,.0f}" if 1e5 <= abs(number) < 1e9 else f"{number:,.6g}"


def amount(quantity: Quantity | None) -> Fraction:
    return quantity.amount if quantity else Fraction()


@dataclass
class Case:
    """One figure of one run, while it is worked out."""

    plan: Plan
    analysis: Analysis
    run: MeasuredRun
    #: The runs that may serve as references.
    valid: Sequence[MeasuredRun]
    doubts: list[Doubt] = field(default_factory=list)
    #: What it has been worked out from so far.
    bases: list[Basis] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)

    @property
    def source(self) -> Source | None:
        return next(iter(self.sources), None)

    @property
    def gpus(self) -> int:
        return self.run.workload.gpus

    @property
    def marks_in_the_run(self) -> list[Mark]:
        length = self.run.run.seconds or 0
        return [one for one in self.run.workload.marks if 0 <= one.seconds <= length]

    def doubt(self, reason: Reason, what: str) -> None:
        """The figure can still fail, but not pass."""
        self.doubts.append(Doubt(reason, what, self.run.nodes))

    def rests_on(self, metric: str, source: Source) -> None:
        self.doubts += self.run.workload.doubts.get(metric, ())
        self.sources.append(source)

    def take(self, basis: Basis) -> Basis:
        self.doubts += basis.doubts
        self.sources.append(basis.source)
        return basis

    def basis(self, *names: str, zero: bool = False) -> tuple[Basis, Fraction]:
        """The first that the run has, with its median."""
        found = self.run.workload.bases
        needed = f"a throughput in {names[0]}" if names[0] in RATES else names[0]
        if (basis := next((found[name] for name in names if name in found), None)) is None:
            is_other_unit = names[0] in RATES and found.keys() & RATES
            raise CannotWorkOut(
                Reason.UNIT_MISMATCH if is_other_unit else Reason.NO_DATA, f"needs {needed}"
            )
        self.bases.append(self.take(basis))
        if basis.median is None or basis.median < 0 or not (basis.median or zero):
            raise CannotWorkOut(Reason.UNAVAILABLE, f"needs {needed} above 0 after warm-up")
        return basis, basis.median

    def references(self) -> list[MeasuredRun]:
        stage = self.analysis.reference or ""
        own = [one for one in self.valid if one.run.stage == stage]
        own = [one for one in own if set(one.nodes) & set(self.run.nodes)] or own
        if repeats_among(one.run for one in own) < (repeats := self.plan.stages[stage].repeats):
            raise CannotWorkOut(Reason.NO_REFERENCE, f"needs {repeats} valid runs of stage {stage}")
        return own

    def reference_bases(self, name: str) -> list[tuple[Basis, Fraction, int]]:
        """Each with its median and its GPUs."""
        found = []
        for run in self.references():
            basis = run.workload.bases.get(name)
            if basis is None or not basis.median or basis.median < 0 or basis.doubts:
                what = f"needs the same kind of result, and a sound one, from run {run.run.id}"
                raise CannotWorkOut(Reason.NO_REFERENCE, what)
            found.append((basis, basis.median, run.workload.gpus))
        return found

    def given(self, *keys: str) -> list[Fraction]:
        if absent := [key for key in keys if getattr(self.analysis, key) is None]:
            raise CannotWorkOut(Reason.NO_DATA, f"needs `{absent[0]}` in the plan's analysis")
        return [amount(getattr(self.analysis, key)) for key in keys]
