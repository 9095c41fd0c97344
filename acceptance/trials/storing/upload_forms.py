"""Forms that take files. After a mistake the files are kept, like every other answer."""

import json
import uuid
from collections.abc import Iterable
from typing import Any

from django import forms
from django.core import signing
from django.http import QueryDict

from acceptance.accounts.actors import Actor
from acceptance.common import blobs
from acceptance.common.forms import long_text, refusals_shown_on
from acceptance.common.time_field import TimeField
from acceptance.trials.storing.files import Upload, clean_path
from evidence.documents.model import document_from
from evidence.documents.moments import parse_zone
from evidence.documents.tree import schema_key
from evidence.formats.limits import FILE_BYTES
from evidence.hosts import name_some
from evidence.plan.analyses import SHAPE
from evidence.plan.schema import Plan
from evidence.plan.wording import stage_title
from evidence.runs.description import RunDescription
from evidence.runs.folder import is_litter

ENDINGS = [("completed", "Completed"), ("failed", "Failed"), ("aborted", "Aborted")]


def receipt_salt(person: uuid.UUID) -> str:
    """For the receipt of a file that came ahead of its form, in pieces."""
    return f"transfer {person}"


def stage_choices(stages: Iterable[str]) -> list[tuple[str, str]]:
    return [(stage, stage_title(stage)) for stage in stages]


class FilesForm(forms.Form):
    """Stores the posted files at once, and carries them, signed, through a second attempt."""

    needs_files = True

    def __init__(self, actor: Actor, most_bytes: int = FILE_BYTES, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.most_bytes, self._person = most_bytes, actor.id
        self._salt = f"uploads {actor.scope} {actor.party}"
        self.uploads: list[Upload] = []

    @property
    def kept(self) -> str:
        listed = [[u.path, u.blob.sha256, u.blob.size] for u in self.uploads]
        return signing.dumps(listed, salt=self._salt, compress=True)

    def clean(self) -> dict[str, Any]:
        if self.data.get("kept") and "forget" not in self.data:
            try:
                listed = signing.loads(self.data["kept"], salt=self._salt, max_age=blobs.FORM_AGE)
            except signing.BadSignature:
                listed = []
                self.add_error(None, "The files of your last attempt are gone. Add them again.")
            self.uploads = [Upload(path, blobs.Blob(sha256, size)) for path, sha256, size in listed]
        files = self.files.getlist("files") if self.files else []
        for path, file in zip(self._paths([file.name or "" for file in files]), files, strict=True):
            if not is_litter(path):
                with refusals_shown_on(self):
                    clean_path(path)
                    blobs.check_size(file.size or 0, path, self.most_bytes)
                    self.uploads.append(Upload(path, blobs.store(file, most=self.most_bytes)))
        self._take_transferred()
        self.uploads = list(dict.fromkeys(self.uploads))
        if self.needs_files and not self.uploads and not self.errors:
            self.add_error(None, "Choose or drag in at least one file.")
        return self.cleaned_data

    def _take_transferred(self) -> None:
        """Each is a receipt, a space and the file's path."""
        for entry in self.data.getlist("transferred") if isinstance(self.data, QueryDict) else ():
            receipt, _, path = entry.partition(" ")
            try:
                salt = receipt_salt(self._person)
                blob = blobs.Blob(*signing.loads(receipt, salt=salt, max_age=blobs.FORM_AGE))
            except signing.BadSignature:
                self.add_error(None, f"The upload of {path[:200]} is gone. Add it again.")
                continue
            with refusals_shown_on(self):
                clean_path(path)
                blobs.check_size(blob.size, path, self.most_bytes)
                self.uploads.append(Upload(path, blob))

    def _paths(self, names: list[str]) -> list[str]:
        """Browsers send bare names; the page adds each file's path within a dropped folder."""
        try:
            paths = json.loads(self.data.get("paths", ""))
        except (ValueError, RecursionError):
            return names
        fits = (
            isinstance(paths, list)
            and len(paths) == len(names)
            and all(isinstance(p, str) for p in paths)
        )
        return paths if fits else names


def _pairs(text: str) -> dict[str, str]:
    pairs = {}
    for line in filter(str.strip, text.splitlines()):
        cut = min((line.find(mark) for mark in ":=" if mark in line), default=0)
        if not line[:cut].strip() or line[:cut].strip() in pairs:
            raise forms.ValidationError(
                f"“{line[:60]}” is not a new name followed by a colon and a value."
            )
        pairs[line[:cut].strip()] = line[cut + 1 :].strip()
    return pairs


class RunForm(FilesForm):
    needs_files = False
    MAIN = ("stage", "nodes", "started", "ended", "status", "exit_code", "command", "context", "id")

    nodes = forms.CharField(
        label="Node", max_length=5000, help_text="For a run on several: gpu-[01-04]."
    )
    started = TimeField("Started")
    ended = TimeField("Ended", "Leave it empty if the run is still going.", required=False)
    status = forms.ChoiceField(
        label="How it ended", choices=[*ENDINGS, ("running", "Still running")]
    )
    exit_code = forms.IntegerField(required=False)
    command = forms.CharField(required=False, max_length=5000, help_text="What was really run.")
    context = long_text(
        "Settings",
        2,
        required=False,
        help_text="What was really used, one setting to a line, as precision: bf16.",
    )
    id = forms.CharField(label="Name of the run", max_length=200)
    timezone = forms.CharField(
        label="The node's time zone",
        required=False,
        max_length=60,
        help_text=(
            "For times that its tools print without one, as Asia/Almaty. By default that of "
            "the start time."
        ),
    )
    gpus = forms.CharField(
        label="Visible cards",
        required=False,
        max_length=5000,
        help_text="If the tool saw only some cards (CUDA_VISIBLE_DEVICES), their UUIDs.",
    )
    labels = long_text(
        "Labels",
        2,
        required=False,
        help_text="Added to its results, one to a line, as src: gpu-01.",
    )
    replaces = forms.CharField(label="Replaces the run", required=False, max_length=200)
    fault = forms.CharField(label="Because of this fault", required=False, max_length=1000)
    rehearsal = forms.BooleanField(label="It is a rehearsal: listed, never judged", required=False)

    def __init__(self, actor: Actor, plan: Plan, **arguments: Any) -> None:
        super().__init__(actor, **arguments)
        self.fields["stage"] = forms.ChoiceField(choices=stage_choices(plan.stages))
        asked = [key for stage in plan.stages.values() for key in stage.frozen]
        if any(analysis.kind == "interference" for analysis in plan.analyses):
            asked += SHAPE
        if asked:
            self.fields[
                "context"
            ].help_text += f" The plan asks for {name_some([*dict.fromkeys(asked)], 20)}."
        else:
            del self.fields["context"]
        self._asked = {schema_key(key): key for key in asked}

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.MAIN if name in self.fields]

    def rare_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self.MAIN]

    def clean_context(self) -> dict[str, str]:
        """`Model size` is the plan's `model_size`."""
        given = _pairs(self.cleaned_data["context"])
        return {
            key if key in self._asked.values() else self._asked.get(schema_key(key), key): value
            for key, value in given.items()
        }

    def clean_gpus(self) -> str:
        text: str = self.cleaned_data["gpus"]
        cards = text.lower().replace(",", " ").split()
        if len(set(cards)) < len(cards):
            raise forms.ValidationError("A card is named twice.")
        return text

    def clean_labels(self) -> dict[str, str]:
        return _pairs(self.cleaned_data["labels"])

    def clean_timezone(self) -> str:
        name: str = self.cleaned_data["timezone"]
        try:
            parse_zone(name or "UTC")
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        return name

    def clean(self) -> dict[str, Any]:
        answers = super().clean()
        if answers.get("status") == "completed" and not answers.get("ended", True):
            self.add_error("ended", "Say when it ended, or choose “Still running”.")
        return answers

    def description(self) -> RunDescription:
        fields = {
            key: value for key, value in self.cleaned_data.items() if value or type(value) is int
        }
        for key in ("started", "ended"):
            if time := self.cleaned_data[key]:
                fields[key] = time.isoformat()
        return document_from(RunDescription, fields)
