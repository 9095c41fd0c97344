"""A sweep over concurrency. Each level's percentile is the tool's own."""

from fractions import Fraction

from evidence.doubts import Reason
from evidence.measuring.reported import fewest_requests
from evidence.measuring.workload.inputs import Level
from evidence.measuring.workload.working import CannotWorkOut, Case, Worked, shown


def tails(case: Case) -> list[tuple[Level, Fraction]]:
    """In order of concurrency."""
    kind, rank = case.analysis.latency or "e2e", case.analysis.rank
    levels, name = case.run.workload.levels, f"{kind} {rank}"
    found = [(one, one.latencies[name]) for one in levels if name in one.latencies]
    if not found:
        raise CannotWorkOut(Reason.NO_DATA, f"needs percentile {rank} of the {kind} latency")
    if len(found) < len(levels):
        case.doubt(Reason.MISSING_SUBJECT, f"not every level reports percentile {rank} of {kind}")
    return sorted(found, key=lambda pair: pair[0].concurrency or 0)


def _use(case: Case, level: Level) -> None:
    case.rests_on("serve.latency", level.source)
    if (level.requests or 0) < (fewest := fewest_requests(case.analysis.rank)):
        what = f"percentile {case.analysis.rank} needs {fewest:,} requests at each level"
        case.doubt(
            Reason.TOO_FEW_SAMPLES,
            f"{what}, and {level.source.file} shows {level.requests or 'none'}",
        )


def inference(case: Case, name: str) -> Worked:
    found, tail = tails(case), f"p{case.analysis.rank} {case.analysis.latency or 'e2e'}"
    if name == "tail_growth":
        levels = sorted({one.concurrency for one, _ in found if one.concurrency})
        if len(levels) < 2:
            raise CannotWorkOut(
                Reason.TOO_FEW_SAMPLES, "needs results at two concurrencies or more"
            )
        ends = (
            [pair for pair in found if pair[0].concurrency == own]
            for own in (levels[0], levels[-1])
        )
        (low, first), (high, last) = (
            pick(own, key=lambda p: p[1]) for pick, own in zip((min, max), ends, strict=True)
        )
        if not first:
            raise CannotWorkOut(Reason.UNAVAILABLE, "needs a latency above 0")
        _use(case, high)
        _use(case, low)
        formula = (
            f"{tail} of {shown(1000 * last)} ms at concurrency {levels[-1]}, against "
            f"{shown(1000 * first)} ms at {levels[0]}"
        )
        return Worked(100 * (last / first - 1), "%", formula)
    (target,) = case.given("target")
    # More good runs of a level never outweigh a bad one.
    missed = {one.load for one, latency in found if latency > target or one.failures}
    met = [(one.throughput, one, latency) for one, latency in found if one.load not in missed]
    if not met:
        _use(case, found[0][0])
        return Worked(
            Fraction(),
            "req/s",
            f"no level keeps {tail} within {case.analysis.target} without failures",
        )
    if any(rate is None for rate, *_ in met):
        raise CannotWorkOut(Reason.NO_DATA, "needs a throughput in req/s at each level")
    worst = {one[1].load: one for one in sorted(met, key=lambda one: -(one[0] or 0))}
    rate, level, latency = max(worst.values(), key=lambda one: one[0] or 0)
    _use(case, level)
    where = f" at concurrency {level.concurrency}" if level.concurrency else ""
    if level.request_rate:
        where += f" at {level.request_rate} req/s offered"
    formula = f"the most within {case.analysis.target}:{where} {tail} is {shown(1000 * latency)} ms"
    return Worked(rate or Fraction(), "req/s", formula)
