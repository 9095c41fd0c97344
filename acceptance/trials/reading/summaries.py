"""Each run's figures under a plan, kept for as long as they hold."""

from collections.abc import Collection, Iterable

from django.conf import settings
from django.db.models import QuerySet
from pydantic import TypeAdapter

from acceptance.trials.models import CachedSummary, PlanVersion, Trial
from acceptance.trials.reading.activity import reporting_files
from acceptance.trials.verdicts.snapshot import FrozenRun
from evidence.documents.canonical import digest
from evidence.runs.record import DerivedSignal, FormatCorrected, Record
from evidence.views.summary import RunSummary, summarise

_SUMMARY = TypeAdapter(RunSummary)


def reading_key(version: PlanVersion, run: FrozenRun, record: Record) -> str:
    """The digest of everything that decides how a run's files are read."""
    corrections = (one for one in record.all(FormatCorrected) if one.run == run.fields["id"])
    signals = (one for one in record.all(DerivedSignal) if one.run == run.fields["id"])
    return digest(
        {
            "manifest": run.digest,
            "plan": version.digest,
            "withheld": sorted(run.withheld),
            "formats": [[one.file, one.format] for one in corrections],
            "signals": [[one.file, one.signal] for one in signals],
            "refiled": [
                [one.stage, list(one.nodes), one.ends]
                for one in record.refilings_of(run.fields["id"])
            ],
            "product_version": settings.VERSION,
        }
    )


def by_node(run: FrozenRun) -> tuple[str, str]:
    """A node's runs share files, which are parsed once if those runs follow each other."""
    return run.description.hosts[0], run.fields["id"]


class Summaries:
    """Reads a run's files only when its manifest, the plan or the product has changed."""

    def __init__(self, trial: Trial, version: PlanVersion, *, of_baseline: bool = False) -> None:
        self._place = {"trial": trial, "of_baseline": of_baseline}
        self._version = version
        self._used: set[str] = set()

    def of(self, runs: Iterable[FrozenRun], record: Record) -> list[RunSummary]:
        keyed = {reading_key(self._version, run, record): run for run in runs}
        self._used |= keyed.keys()
        found = {
            key: _SUMMARY.validate_json(text)
            for key, text in self._rows(keyed).values_list("key", "summary").iterator(50)
            if key in keyed
        }
        for key in sorted(keyed.keys() - found.keys(), key=lambda key: by_node(keyed[key])):
            found[key] = self._read(key, keyed[key], record)
        return [found[key] for key in keyed]

    def unread(self, runs: Iterable[FrozenRun], record: Record) -> list[FrozenRun]:
        keyed = {reading_key(self._version, run, record): run for run in runs}
        cached = set(self._rows(keyed).values_list("key", flat=True))
        return [run for key, run in keyed.items() if key not in cached]

    def _rows(self, keys: Collection[str]) -> QuerySet[CachedSummary]:
        """At least those of these keys."""
        rows = CachedSummary.objects.filter(**self._place)
        return rows.filter(key__in=keys) if len(keys) < 500 else rows

    def forget_the_rest(self) -> None:
        rows = CachedSummary.objects.filter(**self._place)
        rows.filter(key__in=set(rows.values_list("key", flat=True)) - self._used).delete()

    def _read(self, key: str, run: FrozenRun, record: Record) -> RunSummary:
        with reporting_files(run, record):
            summary = summarise(self._version.plan, run.to_read(), record)
        text = _SUMMARY.dump_json(summary, exclude_defaults=True).decode()
        row = CachedSummary(**self._place, key=key, summary=text)
        CachedSummary.objects.bulk_create([row], ignore_conflicts=True)
        return summary
