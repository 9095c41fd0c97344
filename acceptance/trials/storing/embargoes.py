"""Which files a party keeps to itself. A restriction follows a file through any name or packing."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from django.db.models import QuerySet

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.trials.models import FOR_GOOD, PlanVersion, Run, RunFile, Trial
from acceptance.trials.services.rounds import runs_with_rounds
from acceptance.trials.storing.contents import Content
from acceptance.trials.storing.examining import contents_in
from acceptance.trials.verdicts.snapshot import refilings
from evidence.plan.schema import Artifact, Plan

#: What packing, rotating or copying a file adds to its name.
_ADDED = re.compile(
    r"(\.(gz|bz2|xz|zstd?|lzma|lz4|z|br|zip|7z|rar|tar|t[gx]z|bak|old|orig|txt|\d+)|~)$"
    r"|( ?\(\d+\)|( -)? copy( \d+)?)(?=\.|$)",
    re.IGNORECASE,
)
_MOST_ADDITIONS = 8


def version_for_runs(trial: Trial) -> PlanVersion | None:
    return trial.plan or trial.plan_versions.order_by("number").last()


def plan_for_runs(trial: Trial) -> Plan | None:
    version = version_for_runs(trial)
    return version.plan if version else None


def is_named_by(artifact: Artifact, path: str) -> bool:
    """Also in a further folder, and as `bmc (2).csv` or `bmc.csv.gz`."""
    for _ in range(_MOST_ADDITIONS):
        parts = path.split("/")
        if any(artifact.names("/".join(parts[first:])) for first in range(len(parts))):
            return True
        path, removed = _ADDED.subn("", path, count=1)
        if not removed:
            break
    return False


def _restrictions(trial: Trial, party: str) -> list[tuple[Artifact, Sequence[str], datetime]]:
    """The party's artifacts that are still kept back, each with its stages and until when."""
    if (plan := plan_for_runs(trial)) is None:
        return []
    return [
        (artifact, plan.stages_of(artifact), until)
        for artifact in plan.artifacts
        if (until := FOR_GOOD if artifact.restricted else artifact.inspect_from)
        and until > clock.now()
        and artifact.owner == party
    ]


def withholds_any(trial: Trial, party: str) -> bool:
    return bool(_restrictions(trial, party)) or _withheld_files(trial, party).exists()


def _withheld_files(trial: Trial, party: str) -> QuerySet[RunFile]:
    runs = runs_with_rounds(trial.parent or trial)
    return RunFile.objects.filter(run__in=runs, party=party, withheld_until__gt=clock.now())


def kept_back(trial: Trial, party: str) -> dict[str, datetime]:
    """Until when the bytes with each hash are withheld."""
    files = _withheld_files(trial, party).exclude(size=0).order_by("withheld_until")
    rows = files.values_list("sha256", "restricted_contents", "withheld_until")
    return {sha256: until for own, inner, until in rows if until for sha256 in (own, *inner)}


class Embargoes:
    """For the files that one party adds to one run. Use it under the trial's lock."""

    def __init__(
        self, trial: Trial, run: Run, party: str, by_hash: dict[str, datetime] | None = None
    ) -> None:
        """Several runs may share one `by_hash`, from `kept_back`."""
        restrictions = _restrictions(trial, party)
        # A refiled run keeps the restrictions of each stage that it has been under.
        refiled = refilings(trial).refilings_of(run.name) if restrictions else []
        run_stages = {run.fields["stage"], *(entry.stage for entry in refiled)}
        self._artifacts = [
            (artifact, until)
            for artifact, stages, until in restrictions
            if run_stages & set(stages)
        ]
        self._trial, self._party, self._shared = trial, party, by_hash

    @cached_property
    def _by_hash(self) -> dict[str, datetime]:
        return kept_back(self._trial, self._party) if self._shared is None else self._shared

    def on_names(self, *names: str) -> datetime | None:
        fitting = (
            until
            for artifact, until in self._artifacts
            if any(is_named_by(artifact, name) for name in names)
        )
        return max(fitting, default=None)

    def restrict(self, path: str, contents: Iterable[Content]) -> list[str]:
        """The hashes of what the plan restricts in a file. Its copies are withheld from now on."""
        hashes = []
        # One empty file is like any other.
        for content in (one for one in contents if one.size):
            if until := self.on_names(path, *content.names):
                hashes.append(content.sha256)
                self._by_hash[content.sha256] = max(until, self._by_hash.get(content.sha256, until))
        return hashes

    def on_file(self, path: str, contents: Iterable[Content]) -> datetime | None:
        times = [self.on_names(path)]
        for content in contents:
            times += [self.on_names(*content.names), self._by_hash.get(content.sha256)]
            if not content.sha256:
                # It could hold any of them.
                times += [*self._by_hash.values(), *(until for _, until in self._artifacts)]
        return max(filter(None, times), default=None)


def refuse_withheld(actor: Actor, attachments: Mapping[str, Blob]) -> None:
    """For files that both parties would read at once, such as a comment's. Call before locking."""
    actor.require(Role.ENGINEER)
    withheld = kept_back(Trial.objects.get(id=actor.scope), actor.party) if attachments else {}
    contents = contents_in(attachments.values()) if withheld else {}
    for name, blob in attachments.items() if withheld else ():
        if any(content.sha256 in withheld for content in contents[blob]):
            raise Refused(
                f"{name} holds a file that your party withholds in a run. Leave it out, or "
                "release that file first."
            )
