"""Has the node start this agent again after a reboot, for as long as a burn-in lasts."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import sys
import time
import zipfile
from pathlib import Path

from rackproof_agent import redaction, tools
from rackproof_agent.companions import this_agent
from rackproof_agent.files import system_root, write_whole
from rackproof_agent.home import Home
from rackproof_agent.messages import say

_UNIT = """\
[Unit]
Description=Rackproof burn-in, taken up again after a reboot
Wants=network-online.target
After=network-online.target remote-fs.target nvidia-persistenced.service
After=nvidia-fabricmanager.service

[Service]
ExecStart=/bin/sh "{script}"
Restart=on-abnormal
LimitMEMLOCK=infinity
KillMode=mixed
TimeoutStopSec=180

[Install]
WantedBy=multi-user.target
"""
#: These belong to the login, or to the service that was started last time.
_OF_THE_SESSION = re.compile(
    r"SSH_|XDG_(RUNTIME|SESSION)|DBUS_|TMUX|INVOCATION_ID$|JOURNAL_STREAM$"
)


class Reboot:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._script = home.folder / "resume.sh"
        self._name = f"rackproof-burn-in-{hashlib.sha256(bytes(home.folder)).hexdigest()[:8]}"
        self._unit = system_root() / "etc/systemd/system" / f"{self._name}.service"

    def arrange(self, stage: str, digest: str, seconds: float) -> None:
        """With this command's options, for that plan alone, and only for so many seconds."""
        until = round(time.time() + seconds)
        resumed = (f"--digest={digest}", f"--resume-from={stage}", f"--resume-until={until}")
        given = [word for word in sys.argv[1:] if not word.startswith(("--digest=", "--resume-"))]
        self._write_script([*self._lasting_agent(), *given, *resumed])
        if how := self._as_a_service() or self._in_the_crontab():
            say(
                f"After a reboot, {how} takes the burn-in up again. It is removed at the end, by "
                "Ctrl-C, or by `rackproof-agent stop-resuming`."
            )
        else:
            self._script.unlink()
            say("Neither systemd nor cron is open to this user. After a reboot, start this again.")

    def remove(self) -> None:
        if not self._script.exists():
            return
        self._script.unlink()
        if self._unit.exists():
            tools.ask(f"systemctl disable {self._unit.name}")
            self._unit.unlink()
            tools.ask("systemctl daemon-reload")
        elif (lines := _crontab()) and lines != self._others(lines):
            self._set_crontab(self._others(lines))
        say("The burn-in is no longer taken up after a reboot.")

    def _lasting_agent(self) -> list[str]:
        """The one-file agent may lie in a folder that a reboot empties."""
        python, *program = this_agent()
        if len(program) > 1 or not zipfile.is_zipfile(program[0]):
            return [python, *program]
        copy = self._home.folder / "bin/rackproof-agent.pyz"
        if copy != Path(program[0]):
            write_whole(copy, Path(program[0]).read_bytes())
        return [python, str(copy)]

    def _write_script(self, command: list[str]) -> None:
        lines = [
            f"export {name}={shlex.quote(value)}"
            for name, value in os.environ.items()
            if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _OF_THE_SESSION.match(name)
            if not redaction.is_a_secrets_name(name)
        ]
        log = shlex.quote(str(self._home.folder / "resume.log"))
        lines += [
            f"exec </dev/null >/dev/null 2>>{log}",
            f"cd {shlex.quote(str(Path.cwd()))} || cd",
            f"exec {shlex.join(command)}",
        ]
        write_whole(self._script, os.fsencode("\n".join([*lines, ""])), mode=0o600)

    def _as_a_service(self) -> str:
        is_running = (system_root() / "run/systemd/system").is_dir()
        if not (is_running and os.access(self._unit.parent, os.W_OK)):
            return ""
        escaped = re.sub(r'[\\"]', r"\\\g<0>", re.sub(r"[%$]", r"\g<0>\g<0>", str(self._script)))
        write_whole(self._unit, os.fsencode(_UNIT.format(script=escaped)))
        if tools.ask(f"systemctl enable {self._unit.name}").failure:
            self._unit.unlink()
            return ""
        return f"the systemd unit {self._unit.name}"

    def _in_the_crontab(self) -> str:
        if (lines := _crontab()) is None:
            return ""
        script = shlex.quote(str(self._script)).replace("%", r"\%")
        own = os.fsencode(f"@reboot /bin/sh {script} # {self._name}")
        return "a line in your crontab" if self._set_crontab([*self._others(lines), own]) else ""

    def _others(self, lines: list[bytes]) -> list[bytes]:
        return [line for line in lines if not line.endswith(f"# {self._name}".encode())]

    def _set_crontab(self, lines: list[bytes]) -> bool:
        file = self._home.folder / "crontab"
        write_whole(file, b"".join(line + b"\n" for line in lines), mode=0o600)
        failure = tools.ask(shlex.join(["crontab", str(file)])).failure
        file.unlink()
        return not failure


def _crontab() -> list[bytes] | None:
    """None if it cannot be read, and so must not be written over."""
    printed = tools.ask("crontab -l")
    if not printed.failure:
        return printed.output.splitlines()
    return [] if b"no crontab for" in printed.errors else None
