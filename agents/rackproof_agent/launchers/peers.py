"""On a node: how a job's nodes call each other, with no keys or names set up between them.

Each runs an sshd of the job's own, which knows only the fan-out's keys and gives its commands the
job's environment. The job finds an `ssh` on its PATH that leads there, and so does mpirun.
"""

from __future__ import annotations

import os
import pwd
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rackproof_agent import companions, tools
from rackproof_agent.files import read_line, write_whole
from rackproof_agent.launchers.orders import Order
from rackproof_agent.messages import AgentError, some_of

_HOST_ALIAS = "rackproof-job"
_LISTEN_SECONDS, _CALLS_AT_ONCE = 60, 32


class Peers:
    def __init__(self, order: Order, own_address: str, private: Path, programs: Path) -> None:
        """`private` takes the keys. It may lie where nothing can be executed."""
        self._order, self._own_address = order, own_address
        self._private, self._programs = private, programs
        self._addresses = {**order.addresses, order.node: own_address or "localhost"}

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """Writes the programs that it puts on the PATH."""
        for name, key in self._order.keys.items():
            write_whole(self._private / name, key.encode(), mode=0o600)
        ssh = [_required("ssh", "openssh-client"), "-F", str(self._client_settings())]
        for name, command in {"ssh": ssh, "rackproof-agent": companions.this_agent()}.items():
            script = f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
            write_whole(self._programs / name, os.fsencode(script), mode=0o700)
        return {
            **given,
            "PATH": os.pathsep.join([str(self._programs), *os.get_exec_path(given)]),
            companions.ADDRESSES: " ".join(f"{n}={a}" for n, a in self._addresses.items()),
            # Only the first node can call the others. Open MPI 4 and 5 each have a name for this.
            "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
            "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
        }

    def _client_settings(self) -> Path:
        private, lines = self._private, []
        (private / "known_hosts").write_text(f"{_HOST_ALIAS} {self._order.keys['host.pub']}")
        for node, address in self._addresses.items():
            # mpirun drops a name's domain.
            names = {
                name: None for one in (node, node.lower()) for name in (one, one.split(".")[0])
            }
            lines += [f"Host {' '.join(names)}", f"HostName {address}"]
        lines += [
            *("Host *", f"Port {self._order.port}", f"HostKeyAlias {_HOST_ALIAS}"),
            *(f'UserKnownHostsFile "{private}/known_hosts"', "GlobalKnownHostsFile /dev/null"),
            *("StrictHostKeyChecking yes", "CheckHostIP no", "BatchMode yes"),
            *(f'IdentityFile "{private}/user"', "IdentitiesOnly yes", "IdentityAgent none"),
            *("ConnectTimeout 30", "ServerAliveInterval 15", "ServerAliveCountMax 8"),
            # The default takes several times as long, and the first node may call a thousand.
            "KexAlgorithms ecdh-sha2-nistp256",
        ]
        (private / "ssh_config").write_text("\n".join(lines) + "\n")
        return private / "ssh_config"

    def server_command(self, environment: Mapping[str, str]) -> list[str]:
        private = self._private
        exports = (
            f"export {name}={shlex.quote(value)}\n"
            for name, value in environment.items()
            if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _is_of_a_session(name)
        )
        enter = f"{''.join(exports)}cd {shlex.quote(str(Path.cwd()))}\n"
        enter += 'exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"\n'
        write_whole(private / "enter", os.fsencode(enter), mode=0o600)
        lines = [
            *(f"Port {self._order.port}", f'HostKey "{private}/host"', f'PidFile "{private}/pid"'),
            *(f'AuthorizedKeysFile "{private}/user.pub"', "AuthenticationMethods publickey"),
            *(f"AllowUsers {pwd.getpwuid(os.geteuid()).pw_name}", "StrictModes no"),
            f"ForceCommand exec /bin/sh {shlex.quote(str(private / 'enter'))}",
            *("DisableForwarding yes", "PermitUserRC no", "LogLevel ERROR"),
        ]
        if self._own_address:
            lines.append(f"ListenAddress {self._own_address}")
        if os.geteuid() == 0:
            with suppress(OSError):  # Debian's sshd needs it, and an image lacks it
                Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
            # Without PAM, sshd refuses an account whose password is locked.
            if re.search(r"^root:!", read_line(Path("/etc/shadow")) or "", re.MULTILINE):
                lines.append("UsePAM yes")
        (private / "sshd_config").write_text("\n".join(lines) + "\n")
        files = ("-f", str(private / "sshd_config"), "-E", str(private / "sshd.log"))
        return [_required("sshd", "openssh-server"), "-D", *files]

    def await_listening(self, server: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + _LISTEN_SECONDS
        while not (self._private / "pid").exists():
            if server.poll() is not None or time.monotonic() > deadline:
                said = read_line(self._private / "sshd.log") or "it gave no cause"
                raise AgentError(f"the job's sshd did not start: {' '.join(said.split())}")
            time.sleep(0.05)

    def unreachable(self, seconds: float, is_stopped: Callable[[], bool]) -> str:
        """Which of the other nodes do not answer within that time, and why. Empty if all do."""
        left, deadline = list(self._order.addresses), time.monotonic() + seconds
        while True:
            with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
                answers = zip(left, pool.map(lambda n: "" if is_stopped() else self._call(n), left))
                failures = {node: why for node, why in answers if why}
            if not (left := list(failures)):
                return ""
            if time.monotonic() > deadline:
                return f"{some_of(left)} ({failures[left[0]]})"
            time.sleep(1)

    def _call(self, node: str) -> str:
        failure = tools.ask(shlex.join([str(self._programs / "ssh"), node, "true"])).failure
        return failure.removeprefix("exit code 255: ")


def _is_of_a_session(name: str) -> bool:
    """Or one that bash does not let be set."""
    return name.startswith("SSH_") or name in ("UID", "EUID", "PPID", "SHELLOPTS", "BASHOPTS")


def _required(program: str, package: str) -> str:
    if not (path := tools.find(program)):
        raise AgentError(f"{program} is not installed. A job on several nodes needs {package}.")
    return str(Path(path).absolute())
