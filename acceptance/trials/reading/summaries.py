"""Each run's figures under a plan, kept for as long as they hold."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from acceptance.common import blobs
from acceptance.common.compression import compressed, decompressed
from acceptance.common.database import in_batches
from acceptance.trials.models import CachedSummary, PlanVersion, Trial
from acceptance.trials.reading.activity import reporting_files
from acceptance.trials.reading.kept_studies import forget_studies, keep_study
from acceptance.trials.reading.packing import Packed, Unpacker, pack
from acceptance.trials.reading.waiting import leave_to_a_job
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot
from evidence.documents.canonical import digest, sha256_text
from evidence.measuring.measured import MeasuredRun
from evidence.runs.record import DerivedSignal, FormatCorrected, Record, Refiled, Withheld
from evidence.views.summary import RunSummary, summarise

#: How much of a summary is loaded. `Packed` says what each part holds.
JUDGED, DESCRIBED, WHOLE = (Packed._fields[:count] for count in (1, 2, 3))
_RECENT_FILES = 96


def reading_keys(
    version: PlanVersion, manifests: Mapping[str, str], record: Record
) -> dict[str, str]:
    """By run id, the digest of everything that decides how its files are read."""
    decided: dict[str, list[Any]] = defaultdict(list)
    for hidden in sorted(record.all(Withheld), key=lambda one: one.file):
        decided[hidden.run].append(["withheld", hidden.file])
    for correction in record.all(FormatCorrected):
        decided[correction.run].append(["format", correction.file, correction.format])
    for signal in record.all(DerivedSignal):
        decided[signal.run].append(["signal", signal.file, signal.signal])
    for one in record.all(Refiled):
        decided[one.run].append(["refiled", one.stage, one.nodes, sorted(one.ends.items())])
    common = f"{settings.VERSION} {version.digest}"
    return {
        name: sha256_text(f"{common} {manifest} {json.dumps(decided.get(name))}")
        for name, manifest in manifests.items()
    }


def reading_key(version: PlanVersion, run: FrozenRun, record: Record) -> str:
    name = run.fields["id"]
    return reading_keys(version, {name: run.digest}, record)[name]


def by_node(run: FrozenRun) -> tuple[str, str]:
    """A node's runs share files, which are parsed once if those runs follow each other."""
    return run.description.hosts[0], run.fields["id"]


def identities_of(run: MeasuredRun) -> dict[str, Any]:
    """The UUIDs and serial numbers that it names. Empty if there are none."""
    uuids = sorted({card.uuid for cards in run.cards.values() for card in cards if card.uuid})
    serials = sorted({fact.text for fact in run.facts if fact.metric.endswith(".serial")})
    return {"uuids": uuids, "serials": serials} if uuids or serials else {}


class Summaries:
    """Reads a run's files only when its manifest, the plan or the product has changed."""

    def __init__(self, trial: Trial, version: PlanVersion, *, of_baseline: bool = False) -> None:
        self._place = {"trial": trial, "of_baseline": of_baseline}
        self._trial, self._version, self._of_baseline = trial, version, of_baseline
        self._used: set[str] = set()
        # A node's runs repeat most of their files, and are read one after another.
        self._verified_path = lru_cache(_RECENT_FILES)(blobs.verified_path)

    def of(self, runs: Iterable[FrozenRun], record: Record) -> list[RunSummary]:
        """Whole, so for a few runs only."""
        manifests = {run.fields["id"]: run.digest for run in runs}
        found = {one.run.id: one for one in self.each(Snapshot(self._version, record, manifests))}
        return [found[name] for name in manifests]

    def each(self, snapshot: Snapshot, parts: Sequence[str] = WHOLE) -> Iterator[RunSummary]:
        """One at a time, in no certain order. Those that are not kept yet are read now."""
        names = {key: name for name, key in self.keys(snapshot).items()}
        unpacker = Unpacker()
        # Rows were written node by node.
        for ids in in_batches(sorted(self._kept(names, "id").values()), 100):
            rows = CachedSummary.objects.filter(id__in=ids).order_by("id")
            for key, *packed in list(rows.values_list("key", *parts)):
                if names.pop(key, None) is not None:
                    yield unpacker.unpack(*map(decompressed, packed))
        leave_to_a_job(self._trial, snapshot, names, of_baseline=self._of_baseline)
        for run in sorted(snapshot.runs(set(names.values())), key=by_node):
            yield unpacker.unpack(*self.read(run, snapshot.record)[: len(parts)])

    def keys(self, snapshot: Snapshot) -> dict[str, str]:
        keys = reading_keys(self._version, snapshot.manifests, snapshot.record)
        self._used.update(keys.values())
        return keys

    def unread(self, snapshot: Snapshot) -> list[FrozenRun]:
        keys = self.keys(snapshot)
        kept = self._kept(set(keys.values()), "id")
        return list(snapshot.runs({name for name, key in keys.items() if key not in kept}))

    def identities(self, snapshot: Snapshot) -> dict[str, str]:
        """The digest of `identities_of` each run that is read and names any."""
        keys = self.keys(snapshot)
        kept = self._kept(set(keys.values()), "identities")
        return {name: kept[key] for name, key in keys.items() if kept.get(key)}

    def forget_the_rest(self) -> None:
        rest = [id for key, id in self._rows().values_list("key", "id") if key not in self._used]
        for ids in in_batches(rest, 100):
            CachedSummary.objects.filter(id__in=ids).delete()
        forget_studies(self._trial)

    def _rows(self) -> QuerySet[CachedSummary]:
        return CachedSummary.objects.filter(**self._place)

    def _kept(self, keys: Collection[str], column: str) -> dict[str, Any]:
        rows = self._rows().filter(key__in=keys) if len(keys) < 500 else self._rows()
        return {key: value for key, value in rows.values_list("key", column) if key in keys}

    def read(self, run: FrozenRun, record: Record) -> Packed:
        """Keeps its summary and, unless it is the baseline's, what its pictures need."""
        key = reading_key(self._version, run, record)
        keep = None if self._of_baseline else partial(keep_study, self._trial, key)
        with reporting_files(run, record):
            summary = summarise(self._version.plan, run.to_read(self._verified_path), record, keep)
        packed, identities = pack(summary), identities_of(summary)
        row = CachedSummary(
            **self._place,
            key=key,
            identities=digest(identities) if identities else "",
            **{name: compressed(text) for name, text in packed._asdict().items()},
        )
        CachedSummary.objects.bulk_create([row], ignore_conflicts=True)
        return packed
