"""The part that a reading is about: a port, a link, a module. Each counts once."""

import numpy as np

from evidence.admission.admitted import Place, Readings
from evidence.columns import Coded, Groups, Mask, Rows, combined
from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.measuring.figures import Split, part_words
from evidence.measuring.sample import Findings, Sample
from evidence.measuring.statistics import Ranking
from evidence.metrics import Kind, metric_named
from evidence.metrics.spellings import label_key
from evidence.plan.requirement import Requirement

#: A measurement's other labels say how it was made, and may have a million values.
_PARTS = ("device", "port", "link", "slot", "psu", "sensor", "fan", "disk", "mount", "rail", "test")
_NO_PART = ("message", "uptime", "src", "dst")
#: No two parts of a node or card have the same one of these.
_UNIQUE = ("device", "link")


def parts_of(readings: Readings, rule: Requirement) -> Coded[Split]:
    """The labels that tell apart one subject's readings, beyond those in `by`."""
    kind = metric_named(rule.metric).kind
    is_pooled = rule.statistic in ("mean", "median", "sum") or rule.statistic.startswith("p")
    if is_pooled or kind is Kind.EVENT:
        return Coded.constant((), len(readings))
    columns = {
        name: column
        for name, column in readings.labels.items()
        if name not in (*rule.by, *_NO_PART) and len(rule.where.get(name, ())) != 1
        if kind is not Kind.GAUGE or name in _PARTS
    }
    if rule.subjects in ("node", "run") and "gpu" not in rule.by:
        columns = {"gpu": readings.label("gpu"), **columns}
    if rule.subjects == "run" and "node" not in rule.by and kind is not Kind.GAUGE:
        columns = {"node": readings.label("node"), **columns}
    if not columns:
        return Coded.constant((), len(readings))
    return combined(*columns.values()).map(
        lambda texts: tuple((name, text) for name, text in zip(columns, texts, strict=True) if text)
    )


def parts_in_words(sample: Sample, rows: Rows) -> str:
    """`device mlx5_3, port 1 (Down)`, for the first few."""
    words = {}
    for row in rows[:1000].tolist():
        if part := part_words(sample.parts[row]):
            words[f"{part} ({sample.shown(row)})"] = None
    return name_some(list(words), 4)


def told_once(sample: Sample) -> Sample:
    """Each part's readings from one output and one moment. A known reading is preferred."""
    if not len(sample):
        return sample
    outputs = sample.origins.map(lambda origin: origin.output)
    parts, known = _same_parts(sample), sample.known
    tellings = Groups.by(parts, outputs)
    sizes = np.bincount(tellings.ids, known, len(tellings))[tellings.ids]
    told = Ranking(-sizes - known / 2, parts).rows("min")[0][parts.ids]
    seconds = sample.seconds
    kept = (outputs.codes == outputs.codes[told]) & ~(np.abs(seconds - seconds[told]) > 0)
    # One file may hold a tool's output twice.
    is_unique = np.logical_or.reduce([sample.label(name).test(bool) for name in _UNIQUE])
    is_first = np.zeros(len(sample), bool)
    rows = np.flatnonzero(kept)
    once = sample.take(rows)
    is_first[rows[Groups.by(once.identities(), once.subjects).firsts]] = True
    kept &= is_first | ~is_unique | ~known
    return sample.take(kept & _of_tools_that_agree_on_names(sample, parts))


def _of_tools_that_agree_on_names(sample: Sample, parts: Groups) -> Mask:
    """One tool's `nvme0` may be another's `nvme0n1`. So a tool adds to the one that lists most
    only if they have a part in common."""
    owners = Groups.by(sample.figures(), sample.places.map(_key))
    tools = Groups.by(owners, sample.origins.map(lambda origin: origin.output.format))
    listed = Groups.by(tools, parts).firsts
    sizes = np.bincount(tools.ids[listed], sample.known[listed], len(tools))[tools.ids]
    fullest = Ranking(-sizes, owners).rows("min")[0][owners.ids]
    is_shared = parts.having(tools.ids == tools.ids[fullest])[parts.ids]
    agrees: Mask = tools.having(is_shared)[tools.ids]
    return agrees


def note_conflicts(sample: Sample, is_chosen: Mask, findings: Findings) -> None:
    """A port that one reading shows as up, and another as down, cannot help a count to pass."""
    parts, known = _same_parts(sample), sample.known
    tellings = Groups.by(parts, sample.origins.map(lambda origin: origin.output))
    chosen = np.bincount(tellings.ids, is_chosen & known, len(tellings))[tellings.ids]
    differs = known & (chosen != chosen[Ranking(-chosen, parts).rows("min")[0]][parts.ids])
    is_unique = np.logical_or.reduce([sample.label(name).test(bool) for name in _UNIQUE])
    itself = Groups.by(tellings, sample.identities())
    differs |= is_unique & itself.having(is_chosen & known)[itself.ids]
    rows = np.flatnonzero(differs & known & ~is_chosen)
    for some in sample.take(rows).figures().each():
        what = f"the readings disagree about {parts_in_words(sample, rows[some]) or 'it'}"
        findings.add(sample, rows[some], Reason.CONFLICTING, what)


def _same_parts(sample: Sample) -> Groups:
    """By the labels that every output gives, since one tool may say more than another."""
    outputs = Groups.by(sample.origins.map(lambda origin: origin.output))
    owners = Groups.by(sample.figures(), sample.places.map(_key))
    tellings = Groups.by(owners, outputs)
    columns = []
    for column in sample.labels.values():
        spelt = column.map(lambda text: text and label_key(text.removeprefix("/dev/")))
        lacks = ~tellings.having(column.test(bool))[tellings.ids]
        codes = np.where(owners.having(lacks)[owners.ids], len(spelt.values), spelt.codes)
        columns.append(Coded(codes, (*spelt.values, None)))
    return Groups.by(owners, *columns)


def _key(place: Place) -> tuple[str | None, ...]:
    return place.key
