"""With no portal: brings the runs that a fan-out left on the nodes into one folder."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tarfile
import tempfile
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import IO

from rackproof_agent import spool
from rackproof_agent.files import files_under
from rackproof_agent.home import Home
from rackproof_agent.launchers.on_node import offline_root
from rackproof_agent.messages import AgentError
from rackproof_agent.part import Part, parts_under

#: A login script may print before it.
_BEGINNING = b"rackproof-agent: the runs follow\n"


def request(plan: str, known: Collection[str]) -> bytes:
    return json.dumps({"plan": plan, "known": list(known)}).encode() + b"\n"


def hand_over(home: Home, _: Namespace) -> int:
    """On a node: prints a tar of the closed parts whose keys the request does not list."""
    asked = json.loads(sys.stdin.buffer.readline())
    os.environ["RACKPROOF_AGENT_HOME"] = str(offline_root(home, asked["plan"]))
    spool.recover(home := Home())
    runs, known = home.trial_folder / "runs", set(asked["known"])
    sys.stdout.buffer.write(b"\n" + _BEGINNING)
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", dereference=True) as archive:
        for part in parts_under(runs) if runs.exists() else ():
            if part.closing and part.key not in known:
                for path in files_under(part.folder).values():
                    archive.add(path, str(path.relative_to(runs)))
    return 0


def take_in(stream: IO[bytes], node: str, out: Path) -> list[Part]:
    """Only whole parts of this node's own, and none in place of another."""
    if _BEGINNING not in iter(stream.readline, b""):
        raise AgentError("it sent nothing")
    with tempfile.TemporaryDirectory(dir=out, prefix="._") as name:
        staging, taken = Path(name).resolve(), []
        try:
            _unpack(stream, staging)
        except tarfile.TarError as error:
            raise AgentError(f"they arrived damaged ({error})") from None
        for part in parts_under(staging):
            place = part.folder.relative_to(staging)
            if part.node != node or place.parts not in ((part.run_id,), (part.run_id, node)):
                raise AgentError(f"run {part.run_id} is not its own")
            if not part.closing or part.closing["files"].keys() - part.files().keys():
                raise AgentError(f"run {part.run_id} arrived in part")
            if (out / place).exists():
                raise AgentError(f"{out / place} already holds another run")
            (out / place).parent.mkdir(exist_ok=True)
            taken.append(Part(part.folder.rename(out / place)))
            taken[-1].describe_run()
    return taken


def _unpack(stream: IO[bytes], folder: Path) -> None:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if folder not in target.parents or not member.isfile():
                raise AgentError(f"{member.name} is no file of a run")
            content = archive.extractfile(member)
            assert content
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(content, file)
