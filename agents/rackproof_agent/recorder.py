"""Records one run on this node, from the first snapshot to the closed folder."""

from __future__ import annotations

import os
import random
import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from rackproof_agent import (
    __version__,
    companions,
    each,
    inventory,
    launch,
    marks,
    results,
    workload,
)
from rackproof_agent.cards import Cards
from rackproof_agent.client import Client, pause_after
from rackproof_agent.files import safe_name, write_json, write_whole
from rackproof_agent.home import Home
from rackproof_agent.host import Inlet
from rackproof_agent.keeper import Keeper
from rackproof_agent.kernel_log import KernelLog
from rackproof_agent.messages import AgentError, say
from rackproof_agent.part import OPENING, Part, key_of
from rackproof_agent.redaction import Filter
from rackproof_agent.request import Request
from rackproof_agent.sender import Sender, check_in
from rackproof_agent.tables import Fact, long_table
from rackproof_agent.telemetry import RunClock, Telemetry, idle_baseline

_ALIVE_SECONDS = 10
_KERNEL_LOG_SECONDS = 20


@dataclass
class Recorded:
    part: Part
    #: What the agent exits with.
    exit_status: int
    completed: bool
    interrupted: bool


@dataclass
class Ending:
    exit_code: int | None = None
    at: float = field(default_factory=time.monotonic)
    aborted: bool = False


class Recorder:
    def __init__(self, home: Home, cards: Cards, request: Request) -> None:
        self._home, self._cards, self._request = home, cards, request
        self._client = Client(home.enrolment) if home.enrolment else None
        self._filter = Filter(request.redact)
        self._environment = {**os.environ, **request.environment}
        self._context, self._how_known = launch.context_of(
            request.settings, request.context, request.command, cards
        )
        if "command" in request.settings.get("frozen", {}):
            self._context["command"] = request.shown_command
        if not request.rehearsal:
            launch.require_frozen(request.settings, self._context)
        self._over = threading.Event()

    def record(self, while_running: Callable[[], None] = lambda: None) -> Recorded:
        request = self._request
        with ExitStack() as stack:
            # Until the run is opened nothing has happened, so Ctrl-C simply ends the agent.
            staging = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._home.folder)))
            self._keeper = Keeper(staging / "run", staging / "originals", self._filter)
            others = None
            if request.via:
                arguments = request.for_others(launch.of_the_job(self._context, self._how_known))
                others = companions.Companions(request.via, request.others, arguments)
                stack.callback(others.await_end)
            self._prepare()
            if others:
                others.await_ready()
            stop = stack.enter_context(workload.Interruptions())
            if request.companion:
                companions.announce_ready()
                if not companions.told(b"start", stop):
                    raise AgentError("The leading agent stopped before the run began.")
            part = self._open(stack)
            if others:
                others.tell(b"start")
            ending = self._observe(part, stop, while_running)
            if others and not ending.aborted:
                others.tell(b"end")
            return self._close(part, ending, stop)

    def _prepare(self) -> None:
        keeper, request = self._keeper, self._request
        inventory.collect(keeper, self._cards, "" if request.is_inventory else "before/")
        self._kernel_log = KernelLog(keeper)
        inlet = Inlet()
        self._inlet = inlet if inlet.sample() != [[None]] else None
        if request.command:
            described = launch.describe(
                request.command, self._environment, self._cards, self._filter
            )
            write_json(keeper.folder / "agent/launch.json", self._without_secrets(described))
        offset = None
        with suppress(AgentError):
            offset = check_in(self._client, self._home) if self._client else None
        idle = idle_baseline(self._cards, request.idle_seconds)
        keeper.put("idle.csv", long_table([*idle, Fact("host.clock_offset", offset, "s")]))
        if busy := [f for f in idle if f.metric == "idle.gpu_processes" and f.value]:
            say(f"Other processes are using {len(busy)} of the GPUs.")
        if keeper.unread:
            say(inventory.in_words(keeper.unread))

    def _without_secrets(self, document: Any) -> Any:
        if isinstance(document, Mapping):
            return {self._filter.text(k): self._without_secrets(v) for k, v in document.items()}
        if isinstance(document, list):
            return [self._without_secrets(one) for one in document]
        return self._filter.text(document) if isinstance(document, str) else document

    def _open(self, stack: ExitStack) -> Part:
        request, home, keeper = self._request, self._home, self._keeper
        with home.next_link() as (link, taken):
            name = f"{request.stage}-{request.node}-{link['spool'][:4]}-{link['number']}"
            run_id = request.id or safe_name(name)
            folder = (request.out or home.trial_folder / "runs").absolute() / run_id
            folder = folder / request.node if len(request.parts) > 1 else folder
            if folder.exists():
                raise AgentError(f"{folder} already holds a run. Give this one another --id.")
            key = key_of(link)
            self._private = home.private(key)
            (self._private / "results").mkdir(parents=True, exist_ok=True)
            (self._private / marks.FILE).touch()
            if keeper.originals.exists():
                keeper.originals.rename(self._private / "originals")
            if request.redact:
                write_json(self._private / "patterns.json", request.redact)
            folder.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(str(keeper.folder), folder)
            keeper.folder, keeper.originals = folder, self._private / "originals"
            stack.enter_context(home.hold(key, folder))
            self._clock = RunClock()
            keeper.put("uptime.csv", long_table([Fact("host.uptime", self._clock.origin, "s")]))
            write_json(folder / OPENING, self._opening(link, run_id))
            taken.append(folder / OPENING)
        part = Part(folder)
        part.describe_run()
        say(f"Run {run_id} is being recorded in {part.run_folder}")
        return part

    def _opening(self, link: dict[str, Any], run_id: str) -> dict[str, Any]:
        request = self._request
        visible = launch.visible_cards(self._cards, request.command, self._environment)
        words = {
            "command": request.shown_command or shlex.join(request.command),
            "note": request.note,
            "fault": request.fault,
        }
        optional = {
            **self._without_secrets(words),
            "gpus": visible if len(request.nodes) == 1 else None,
            "labels": dict(request.labels),
            "timezone": _zone_name(self._clock.start),
            "profiled": request.is_profiled,
            "schedule": request.schedule,
            "replaces": request.replaces,
            "rehearsal": request.rehearsal,
            "diagnosis": request.diagnosis,
        }
        run = {
            "version": 1,
            "id": run_id,
            "stage": request.stage,
            **({"nodes": request.nodes} if len(request.nodes) > 1 else {"node": request.node}),
            "started": self._clock.iso(self._clock.origin),
            "context": {key: self._filter.text(value) for key, value in self._context.items()},
            **{key: value for key, value in optional.items() if value},
        }
        return {
            "type": "agent_opening",
            "version": 1,
            "agent": __version__,
            "trial": self._home.trial,
            "plan": request.plan_digest,
            **link,
            "node": request.node,
            "parts": request.parts,
            "run": run,
            "context_known_by": self._how_known,
            "filter": self._filter.describe(),
        }

    def _observe(
        self, part: Part, stop: workload.Interruptions, while_running: Callable[[], None]
    ) -> Ending:
        request, own = self._request, self._private / "results"
        if request.is_inventory:
            return Ending(0)
        skipped = [self._home.folder, part.run_folder, *([request.out] if request.out else [])]
        around = (Path.cwd(), *Path.cwd().parents)
        self._skipped = [folder.resolve() for folder in skipped if folder.resolve() not in around]
        earlier = self._result_versions()
        telemetry = Telemetry(self._keeper, self._cards, self._clock, self._inlet)
        self._repeat(lambda: part.still_alive(self._clock.iso()), _ALIVE_SECONDS)
        self._repeat(self._kernel_log.catch_up, _KERNEL_LOG_SECONDS)
        self._repeat(while_running, 60)
        if self._client:
            threading.Thread(target=self._report, args=(part, telemetry), daemon=True).start()
        if request.companion:
            ending = Ending(aborted=not companions.told(b"end", stop))
        else:
            given = {
                marks.VARIABLE: str(self._private / marks.FILE),
                results.VARIABLE: str(own),
                each.NODES: ",".join(request.nodes),
                each.VIA: request.via,
                "PATH": self._path_with_this_agent(),
            }
            ending = self._run_command(self._environment | given, stop)
        telemetry.stop()
        self._keep_results(earlier)
        return ending

    def _run_command(self, environment: Mapping[str, str], stop: workload.Interruptions) -> Ending:
        command, limit = self._request.command, self._request.limit_seconds
        status, at = workload.run(command, environment, self._keeper, stop, limit)
        return Ending(status, at, aborted=bool(stop.received))

    def _result_versions(self) -> results.Versions:
        return results.versions(self._request.keep, self._skipped)

    def _keep_results(self, earlier: results.Versions) -> None:
        results.keep(self._keeper, earlier, self._result_versions(), self._private / "results")

    def _path_with_this_agent(self) -> str:
        """A command may call `rackproof-agent`, though the one-file agent is on no PATH."""
        program = self._home.folder / "bin/rackproof-agent"
        script = f'#!/bin/sh\nexec {shlex.join(companions.this_agent())} "$@"\n'
        write_whole(program, script.encode(), mode=0o700)
        return os.pathsep.join([str(program.parent), *os.get_exec_path(self._environment)])

    def _repeat(self, work: Callable[[], object], seconds: float) -> None:
        def repeat() -> None:
            while not self._over.wait(seconds):
                with suppress(OSError):  # closing the run meets the same fault, and reports it
                    work()

        threading.Thread(target=repeat, daemon=True).start()

    def _report(self, part: Part, telemetry: Telemetry) -> None:
        """The workload never waits for the portal."""
        assert self._client
        sender, failures, pause = Sender(self._client, self._home, part), 0, 0.0
        while not self._over.wait(pause):
            try:
                every = sender.report(telemetry.latest())
                # Random, so that nodes that began together do not report together.
                failures, pause = 0, every * random.uniform(0.8, 1.2) if pause else 2
            except (AgentError, OSError) as error:
                failures += 1
                pause = pause_after(failures)
                if failures == 1 and not self._over.is_set():
                    say(f"{error} The run goes on, and is kept on this node.")

    def _close(self, part: Part, ending: Ending, stop: workload.Interruptions) -> Recorded:
        keeper, request = self._keeper, self._request
        self._over.set()
        if not request.is_inventory:
            inventory.collect(keeper, self._cards, "after/")
        self._kernel_log.catch_up(last=True)
        if stamped := marks.read_marks(self._private / marks.FILE):
            keeper.put("marks.csv", long_table(marks.events(stamped, self._clock)))
            keeper.put("mark-times.csv", long_table(list(marks.durations(stamped, self._clock))))
        (self._private / marks.FILE).unlink()
        for number in sorted(self._cards.lost):
            keeper.problem(f"GPU {number} of {request.node} stopped answering.")
        if not keeper.problems:
            shutil.rmtree(self._private / "results", ignore_errors=True)
        with suppress(OSError):
            self._private.rmdir()
        status = "aborted" if ending.aborted else "failed" if keeper.problems else "completed"
        redacted = keeper.redactions()
        part.close(
            {"status": status, "ended": self._clock.iso(ending.at), "exit_code": ending.exit_code},
            problems=self._without_secrets(keeper.problems),
            unread=self._without_secrets(keeper.unread),
            redacted=redacted,
            send_originals=request.send_originals,
        )
        if redacted:
            say(f"Secrets were taken out of {', '.join(redacted)}. Originals: {keeper.originals}")
        exit_status = ending.exit_code or (128 + stop.received[0] if stop.received else 0)
        completed = status == "completed" and ending.exit_code in ok_codes(request.settings)
        return Recorded(part, exit_status, completed, bool(stop.received))


def ok_codes(settings: Mapping[str, Any]) -> Sequence[int]:
    codes: Sequence[int] = settings.get("ok_exit_codes", [0])
    return codes


def _zone_name(now: datetime) -> str | None:
    """Tools print local time, and a long run may cross a change of clocks."""
    import zoneinfo

    name = os.environ.get("TZ") or os.path.realpath("/etc/localtime").partition("zoneinfo/")[2]
    try:
        fits = (
            "/" in name and now.astimezone(zoneinfo.ZoneInfo(name)).utcoffset() == now.utcoffset()
        )
    except (ValueError, KeyError, OSError):
        return None
    return name if fits and not name.startswith(("posix/", "right/", "Etc/")) else None
