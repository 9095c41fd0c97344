"""Simulated nodes as a launcher finds them: with Python, OpenSSH and Open MPI, and no agent."""

import os
import shutil
from pathlib import Path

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
