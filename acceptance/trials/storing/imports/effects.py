"""What an import does to runs that are on record already, for its sender to be told."""

from dataclasses import dataclass, field

from acceptance.trials.models import Run
from acceptance.trials.storing.files import Placed, clean_path
from evidence.hosts import name_some
from evidence.runs.description import RunDescription

_MOST_NAMED = 20


@dataclass
class Effects:
    """It is noted before anything is registered, so a second attempt cannot change it."""

    #: By run, the paths that files get because other bytes have theirs.
    _renamed: dict[str, list[str]] = field(default_factory=dict)
    _is_changed: dict[str, bool] = field(default_factory=dict)

    def note(self, run: Run, description: RunDescription, placed: list[Placed]) -> None:
        new = [one for one in placed if one.is_new]
        is_closed = run.is_running and description.status != "running"
        self._is_changed[run.name] = bool(new) or is_closed
        self._renamed[run.name] = [
            one.file.path for one in new if one.file.path != clean_path(one.upload.path)
        ]

    @property
    def unchanged(self) -> list[str]:
        return [name for name, is_changed in self._is_changed.items() if not is_changed]

    def remarks(self) -> list[str]:
        remarks = []
        renamed = [f"{run}/{path}" for run, own in self._renamed.items() for path in own]
        if renamed:
            paths = name_some(renamed, _MOST_NAMED)
            remarks.append(
                f"Added beside an earlier file of the same name: {paths}. "
                "Nothing is overwritten, so the earlier file stays and is still judged."
            )
        if self.unchanged:
            remarks.append(f"Already on record, and unchanged: {name_some(self.unchanged)}.")
        return remarks
