"""Runs that the portal does not have yet, and runs whose agent died."""

from __future__ import annotations

from pathlib import Path

from rackproof_agent.burn_in import aftermath
from rackproof_agent.client import Client, Unreachable
from rackproof_agent.files import files_under, sha256_of
from rackproof_agent.home import Home
from rackproof_agent.messages import AgentError, say
from rackproof_agent.part import OPENING, Part
from rackproof_agent.sender import Sender


def close_abandoned(home: Home, part: Part) -> None:
    if part.closing is None:
        aftermath.tidy(home.private(part.key), part.folder)
        originals = files_under(home.private(part.key) / "originals")
        redacted = {name: {"original_sha256": sha256_of(path)} for name, path in originals.items()}
        part.close(part.ending(), redacted=redacted)
        say(f"Run {part.run_id} was cut short. It is kept as aborted, with what was collected.")
    part.describe_run()


def recover(home: Home) -> None:
    for marker, folder, busy in home.unsent():
        if busy:
            continue
        if (folder / OPENING).exists():
            close_abandoned(home, part := Part(folder))
            if not part.opening["trial"]:
                marker.unlink()
        elif folder.parent.exists() or not home.enrolment:
            say(f"The run in {folder} is gone. Its number stays missing from this node's chain.")
            marker.unlink()


def send(home: Home, part: Part, patience: float) -> bool:
    """False if it was refused. Raises Unreachable when patience runs out."""
    assert home.enrolment
    try:
        if part.opening["trial"] not in ("", home.trial):
            raise AgentError("It was recorded for another trial than this node is enrolled in.")
        Sender(Client(home.enrolment), home, part).send_all(patience)
    except Unreachable:
        raise
    except AgentError as error:
        say(f"Run {part.run_id} was not sent, and stays in {part.run_folder}. {error}")
        return False
    say(f"Run {part.run_id} is in the portal.")
    return True


def send_unsent(home: Home, patience: float) -> bool:
    """Whether the portal now has every finished run of its trial."""
    recover(home)
    whole = True
    for marker, folder, busy in home.unsent() if home.enrolment else ():
        if busy:
            continue
        if not (folder / OPENING).exists():
            say(
                f"The run in {folder} is not sent, and cannot be found. Mount its disk or, if it "
                f"is gone for good, create {folder.parent} again."
            )
            whole = False
            continue
        part = Part(folder)
        if part.opening["trial"] != home.trial:
            continue
        try:
            if send(home, part, patience):
                marker.unlink()
            else:
                whole = False
        except Unreachable as error:
            say(f"{error} Nothing is lost: `rackproof-agent upload` sends it later.")
            return False
    return whole


def in_progress(home: Home) -> list[Path]:
    return [folder for _, folder, busy in home.unsent() if busy]
