"""Simulated nodes as a launcher finds them: with Python, OpenSSH and Open MPI, and no agent."""

import hashlib
import io
import marshal
import os
import shutil
import zipfile
from functools import cache
from importlib.util import MAGIC_NUMBER
from pathlib import Path

from rackproof_agent.launchers.orders import agent_file
from tests.agents.node import PYTHON
from tests.agents.slurm import SEARCHED

RATE = "echo metric,value; echo job.rate,100"
#: Runs until it is stopped, on a node whose home has the file `hold`.
HELD = "if [ -e ~/hold ]; then echo $$ >~/holding; exec sleep 600; fi"


def program(name):
    path = shutil.which(name, path=SEARCHED)
    assert path, f"Install {name}: see docs/contributing.md."
    return path


def give(node, *names):
    for name in names:
        (node.bin / name).unlink(missing_ok=True)
        (node.bin / name).symlink_to(program(name))


def bare(node, *, mpi=True):
    """It has to be told its name, and to be sent the agent."""
    give(
        node,
        "ssh",
        "sshd",
        *(("mpirun", "orted" if shutil.which("orted") else "prted") if mpi else ()),
    )
    # Outside its virtual environment, Python has no package of ours.
    (node.bin / "python3").symlink_to(os.path.realpath(PYTHON))
    (node.bin / "rackproof-agent").unlink(missing_ok=True)
    (node.folder / "tmp").mkdir()
    node.environment["TMPDIR"] = str(node.folder / "tmp")
    del node.environment["PYTHONPATH"], node.environment["RACKPROOF_NODE"]
    return node


@cache
def with_bytecode(zipapp):
    """The same agent, which then starts in a third of the time. These tests start it 100 times."""
    content, unchecked = io.BytesIO(zipapp), MAGIC_NUMBER + b"\1\0\0\0" + bytes(8)
    with zipfile.ZipFile(content, "a") as archive:
        for name in archive.namelist():
            code = compile(archive.read(name), name, "exec")
            archive.writestr(f"{name}c", unchecked + marshal.dumps(code))
    return content.getvalue()


def visited_before(node):
    """It has the agent where an earlier fan-out through SSH would have left it."""
    (folder := node.folder / ".cache/rackproof-agent").mkdir(parents=True)
    name = hashlib.sha256(agent_file()).hexdigest()[:16]
    (folder / f"{name}.pyz").write_bytes(with_bytecode(agent_file()))
    return node


def address_of(number):
    return f"127.0.0.{10 + number}"


def holding(node):
    """The id of the workload's process, once it is held there."""
    file = node.folder / "holding"
    return file.exists() and file.read_text().strip()


def processes_on(node):
    """The command line of each process that has this node's home."""
    home, found = f"HOME={node.folder}".encode(), []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if home in (folder / "environ").read_bytes().split(b"\0"):
                found.append((folder / "cmdline").read_bytes().replace(b"\0", b" ").decode())
        except OSError:
            continue
    return found
