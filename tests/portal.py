"""A real `rackproof serve` with its worker, on PostgreSQL and Redis when the tests are."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

ROOT = Path(__file__).resolve().parent.parent
RACKPROOF = os.environ.get("RACKPROOF_COMMAND") or str(Path(sys.executable).with_name("rackproof"))


def eventually(check, what, seconds=90):
    """Waits for `check()` to be true. The limit only stops a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.1)
    return result


def run_python(code, environment):
    """Runs code against a portal's database, and returns the JSON that it prints."""
    setup = "from acceptance.environment import configure\nimport django, json\n"
    done = subprocess.run(
        [sys.executable, "-c", f"{setup}configure(); django.setup()\n{code}"],
        env=environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "null")


@cache
def _migrated_data():
    """A data folder on SQLite, made once, since migrating takes seconds."""
    folder = tempfile.TemporaryDirectory(prefix="rackproof-migrated-")
    environment = {**os.environ, "DJANGO_SETTINGS_MODULE": "acceptance.settings"}
    command = [RACKPROOF, "migrate", "--data", folder.name]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return folder


class Portal:
    """`with Portal(folder) as portal:` starts it, and ends every process that it started.

    With `from_nothing`, it has to make its own database, as at a user's first start.
    """

    def __init__(self, folder, command="serve", host_name="127.0.0.1", from_nothing=False):
        folder.mkdir(parents=True, exist_ok=True)
        self.data, self.log, self.command = folder / "data", folder / "portal.log", command
        self.environment = {**os.environ, "RACKPROOF_DATA": str(self.data)}
        self.environment.pop("DJANGO_SETTINGS_MODULE", None)
        self.process, self.port, self._host_name = None, 0, host_name
        self._server, self._database = os.environ.get("DATABASE_URL"), f"t{uuid.uuid4().hex}"
        if not (from_nothing or self._server):
            self.data.mkdir(mode=0o700, exist_ok=True)
            for file in Path(_migrated_data().name).glob("rackproof.sqlite3*"):
                shutil.copy(file, self.data)

    def __enter__(self):
        if self._server:
            self._sql(f"CREATE DATABASE {self._database}")
            own = urlsplit(self._server)._replace(path=self._database).geturl()
            self.environment["DATABASE_URL"] = own
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        if self._server:
            self._sql(f"DROP DATABASE {self._database} WITH (FORCE)")

    def start(self):
        """Starts it again on the same port and data after `stop` or `kill`."""
        arguments = [RACKPROOF, self.command, "--port", str(self.port), "--data", str(self.data)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                arguments, env=self.environment, stdout=log, stderr=subprocess.STDOUT
            )
        eventually(
            lambda: "Ctrl-C" in self.output or self.process.poll() is not None, "the portal", 300
        )
        assert self.process.poll() is None, self.output
        self.url, port = re.search(r"is at (http://\S+:(\d+))/", self.output).groups()
        self.port = int(port)
        with urllib.request.urlopen(f"{self.url}/healthz", timeout=90) as response:
            assert json.load(response) == {"status": "ok"}

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """As a power cut would: the command, its web server and its worker at once."""
        if self.process is None or self.process.poll() is not None:
            return
        self.process.send_signal(signal.SIGSTOP)
        for child in self.children():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def children(self, named=""):
        """The ids of the web server and the worker, each the leader of its own group."""
        listed = subprocess.run(
            ["ps", "-Aww", "-o", "pid=,ppid=,args="], capture_output=True, text=True, check=True
        )
        rows = (line.split(None, 2) for line in listed.stdout.splitlines())
        return [int(row[0]) for row in rows if int(row[1]) == self.process.pid and named in row[2]]

    @property
    def output(self):
        return self.log.read_text()

    @property
    def set_up_link(self):
        return re.search(r"http://\S+/setup/\S+", self.output)[0].replace(
            "127.0.0.1", self._host_name
        )

    def python(self, code):
        return run_python(code, self.environment)

    def _sql(self, statement):
        maintenance = urlsplit(self._server)._replace(path="postgres").geturl()
        with psycopg.connect(maintenance, autocommit=True) as connection:
            connection.execute(statement)
