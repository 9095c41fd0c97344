"""`run.yaml` is a claim. This holds it against what the files show."""

import re
from collections.abc import Iterator, Sequence

from evidence.admission.admitted import START_UP_SHARE, AdmittedRun
from evidence.admission.clock import seconds_of
from evidence.admission.files import FoundOutput
from evidence.doubts import Doubt, Reason
from evidence.metrics.spellings import same_setting, same_version
from evidence.observations import NO_YEAR, plain
from evidence.outputs import OutputKind, Span
from evidence.plan.schema import Stage
from evidence.runs.description import RunDescription
from evidence.units import elapsed

#: Clocks differ, and people round the times that they type.
CLOCK_MARGIN_SECONDS = 300
#: A test may fall this far short of its stage's duration: tools round, and stop a little early.
_ROUNDING = 0.02
_SNAPSHOT_SECONDS = 12 * 3600
#: The frozen keys that a metric shows.
_SHOWN_BY = {
    "driver": "driver.version",
    "kernel": "host.kernel_version",
    "cuda": "cuda.version",
    "rocm": "rocm.version",
    "nccl": "nccl.version",
    "dcgm": "dcgm.version",
    "bios": "bios.version",
    "vbios": "gpu.vbios",
}


def another_time(found: FoundOutput, run: RunDescription, nodes: tuple[str, ...]) -> Doubt | None:
    """The objection to an output whose times all lie outside the run."""
    span = found.output.coverage.span
    if span is None or span.first is None or span.last is None:
        return None
    first, last = seconds_of(span.first, run), seconds_of(span.last, run)
    if first == last:
        # A lone date may be the test's start or its end.
        first, last = first - (span.seconds or 0), last + (span.seconds or 0)
    end = run.seconds if run.seconds is not None else max(last, 0)
    distance, verb = max(-last, first - end), "lies"
    is_untimed = all(batch.times is None for batch in found.output.batches)
    is_a_series_of_tests = found.output.kind is OutputKind.BENCHMARK and span.first != span.last
    if distance <= CLOCK_MARGIN_SECONDS and is_untimed and is_a_series_of_tests:
        # An earlier test's results in the same file cannot be told from this one's.
        distance, verb, last = max(-first, last - end), "reaches", first
    # A snapshot's identities hold for a while, and its counters are placed by their own times.
    margin = _SNAPSHOT_SECONDS if found.snapshot and not is_untimed else CLOCK_MARGIN_SECONDS
    if distance <= margin:
        return None
    date = f"{span.first:%d %B}" if span.first.year == NO_YEAR else f"{span.first:%Y-%m-%d}"
    side = "before the run" if last < -CLOCK_MARGIN_SECONDS else "after the run"
    away = f"{distance / 86400:.0f} days" if distance > 2 * 86400 else elapsed(round(distance))
    what = f"{found.source.path} is dated {date} {span.first:%H:%M}, and {verb} {away} {side}"
    return Doubt(Reason.ANOTHER_TIME, what, nodes, found.source)


def too_short(
    alike: Sequence[FoundOutput], stage: Stage, run: RunDescription, nodes: tuple[str, ...]
) -> Doubt | None:
    """The objection to one tool's outputs on the same cards, if together they are too short."""
    spans = [found.output.coverage.span or Span() for found in alike]
    stamps = [
        (seconds_of(span.first, run), seconds_of(span.last, run))
        if span.first and span.last
        else None
        for span in spans
    ]
    pairs = zip(spans, stamps, strict=True)
    lengths = [span.seconds or (ends[1] - ends[0] if ends else 0) for span, ends in pairs]
    if not stage.duration or not all(lengths):
        return None
    lasted = sum(lengths)
    if len(starts := [ends[0] for ends in stamps if ends]) == len(spans):
        # Tests that ran side by side took no longer than one.
        lasted = min(lasted, max(starts) - min(starts) + max(lengths))
    is_stamped = any(batch.times is not None for one in alike for batch in one.output.batches)
    if lasted >= float(stage.duration.amount) * (1 - (START_UP_SHARE if is_stamped else _ROUNDING)):
        return None
    covered = elapsed(round(lasted, 1))
    what = f"{alike[0].source.path} covers {covered}, and the stage needs {stage.duration}"
    return Doubt(Reason.TOO_SHORT, what, nodes, alike[0].source)


def other_configuration(run: AdmittedRun, outputs: Sequence[FoundOutput], stage: Stage) -> str:
    """How the run differs from what the plan froze, by its own word or by its files."""
    for key, frozen in stage.frozen.items():
        claimed, allowed = run.description.used(key), stage.allowed(key)
        if claimed is None or not any(is_allowed(key, claimed, one) for one in allowed):
            return f"Its {key} is {claimed or 'not given'}; the plan froze {frozen}."
        for path, shown in _versions(run, key):
            if not any(same_version(shown, one) for one in allowed):
                return f"{path} shows {key} {shown}; the plan froze {frozen}."
        for found in outputs:
            setting = found.output.settings.get(key.lower())
            if setting and not any(_names_the_same(setting, one) for one in allowed):
                return f"{found.source.path} shows {key} {setting}; the plan froze {frozen}."
    return ""


def is_allowed(key: str, used: str, allowed: str) -> bool:
    """In a command, `-g` is not `-G`."""
    return used.split() == allowed.split() if key == "command" else same_setting(used, allowed)


def _versions(run: AdmittedRun, key: str) -> Iterator[tuple[str, str]]:
    metric = _SHOWN_BY.get(re.sub(r"[\W_]*version$", "", key.lower()))
    readings = run.readings(metric, snapshots=True) if metric else None
    for row in range(len(readings)) if readings else ():
        assert readings
        output, shown = readings.origins[row].output, str(plain(readings.value(row)))
        # rocm-smi gives the kernel's version for the driver's, and a log tells of earlier boots.
        if output.format != "rocm-smi" and output.kind is not OutputKind.LOG and shown != "None":
            if metric == "nccl.version" and re.fullmatch(r"\d{5}", shown):
                shown = f"{shown[0]}.{int(shown[1:3])}.{int(shown[3:])}"
            yield output.source.path, shown


def _names_the_same(printed: str, frozen: str) -> bool:
    """A tool may print `meta-llama/Llama-3-8B` where the plan says `llama-3-8b`."""
    first, second = (re.sub(r"[\W_]+", "", text.lower()) for text in (printed, frozen))
    is_a_name = min(len(first), len(second)) > 5 and not (first.isdigit() or second.isdigit())
    return same_setting(printed, frozen) or (is_a_name and (first in second or second in first))
