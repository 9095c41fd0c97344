"""What the operator asks to have recorded."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_PROFILER = re.compile(r"(?:^|[\s/])(?:nsys profile|ncu|nvprof|rocprof(?:v\d)?)\s")


@dataclass(frozen=True)
class Request:
    stage: str
    #: This node, every node of the run, and those on which an agent records it.
    node: str
    nodes: Sequence[str]
    parts: Sequence[str]
    command: Sequence[str] = ()
    shown_command: str = ""
    id: str = ""
    out: Path | None = None
    #: The stage as the plan has it, if a plan is known.
    settings: Mapping[str, Any] = field(default_factory=dict)
    plan_digest: str | None = None
    plan_file: Path | None = None
    context: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    keep: Sequence[str] = ()
    redact: Sequence[str] = ()
    send_originals: bool = False
    sudo: bool = False
    rehearsal: bool = False
    profiled: bool = False
    #: It is made to find a culprit, and its command is stopped after this many seconds.
    diagnosis: bool = False
    limit_seconds: float | None = None
    schedule: str = ""
    replaces: str = ""
    fault: str = ""
    note: str = ""
    idle_seconds: float = 2
    #: How agents are started on the other nodes, and whether this is one of those.
    via: str = ""
    companion: bool = False

    @property
    def counts(self) -> bool:
        return not (self.rehearsal or self.diagnosis)

    @property
    def is_profiled(self) -> bool:
        return self.profiled or bool(_PROFILER.search(self.shown_command))

    @property
    def is_inventory(self) -> bool:
        return not self.command and not self.companion

    @property
    def others(self) -> list[str]:
        return [node for node in self.parts if node != self.node]

    def for_others(self, context: Mapping[str, str]) -> list[str]:
        """The arguments with which a companion records the same run."""
        texts = {
            "stage": self.stage,
            "id": self.id,
            "nodes": ",".join(self.nodes),
            "out": self.out and self.out.absolute(),
            "plan": self.plan_file and self.plan_file.absolute(),
            "schedule": self.schedule,
            "replaces": self.replaces,
            "fault": self.fault,
            "note": self.note,
            "idle": str(self.idle_seconds),
            "shown-command": self.shown_command,
        }
        flags = {
            "profiled": self.profiled,
            "rehearsal": self.rehearsal,
            "diagnosis": self.diagnosis,
            "send-originals": self.send_originals,
            "sudo": self.sudo,
        }
        return [
            *(f"--{name}={text}" for name, text in texts.items() if text),
            *(f"--context={key}={value}" for key, value in context.items()),
            *(f"--label={key}={value}" for key, value in self.labels.items()),
            *(f"--redact={pattern}" for pattern in self.redact),
            *(f"--{name}" for name, is_set in flags.items() if is_set),
        ]
