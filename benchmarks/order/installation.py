"""A portal's processes, database and files."""

import hashlib
import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django
import psycopg
import requests
from django.db import connection, connections

from acceptance.cli.programs import celery_command, web_command
from acceptance.environment import configure
from benchmarks.order import usage
from tests.portal import eventually

ROLES = ("web", "verdicts", "reports")


class Installation:
    """Making one sets Django up, for a database that may not exist yet."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._server = folder, os.environ["DATABASE_URL"]
        given = urlsplit(self._server)
        self.database = f"{given.path[1:]}_order_{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
        os.environ["DATABASE_URL"] = given._replace(path=f"/{self.database}").geturl()
        configure(folder)
        django.setup()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._processes: dict[str, list[subprocess.Popen[bytes]]] = {role: [] for role in ROLES}
        self._cpu_of_the_dead, self._peak_of_the_dead = 0.0, 0.0

    def wipe(self) -> None:
        self.stop()
        self.drop_database()
        self._on_server(f'CREATE DATABASE "{self.database}"')
        shutil.rmtree(self.folder / "files", ignore_errors=True)

    def drop_database(self) -> None:
        connections.close_all()
        self._on_server(f'DROP DATABASE IF EXISTS "{self.database}" WITH (FORCE)')

    def start(self, workers: int) -> None:
        """Returns once all of them are ready."""
        descriptor = self._listener.fileno()
        self._start("web", web_command(f"fd://{descriptor}", 2), pass_fds=[descriptor])
        signs = [self._start("verdicts", celery_command("verdicts")) for _ in range(workers)]
        signs.append(self._start("reports", celery_command("reports", "beat")))
        eventually(lambda: all(sign.exists() for sign in signs), f"workers; see {self.folder}", 600)
        requests.get(f"{self.url}/healthz", timeout=600).raise_for_status()

    def replace_a_worker(self) -> None:
        victim = self._processes["verdicts"].pop(0)
        self._cpu_of_the_dead += usage.cpu_seconds(victim.pid)
        self._peak_of_the_dead = usage.peak_mib(victim.pid)
        victim.kill()
        victim.wait()
        self._start("verdicts", celery_command("verdicts"))

    def stop(self) -> None:
        for processes in self._processes.values():
            while processes:
                process = processes.pop()
                process.send_signal(signal.SIGQUIT)  # gunicorn then clears its shared memory
                with suppress(subprocess.TimeoutExpired):
                    process.wait(3)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def require_alive(self) -> None:
        for role, processes in self._processes.items():
            if any(process.poll() is not None for process in processes):
                raise SystemExit(f"A {role} process has died.\n{self.log(role)}")

    def log(self, role: str) -> str:
        return (self.folder / f"{role}.log").read_text()[-4000:]

    def cpu_seconds(self) -> dict[str, float]:
        spent = {role: sum(map(usage.cpu_seconds, self._pids(role))) for role in ROLES}
        return spent | {"verdicts": spent["verdicts"] + self._cpu_of_the_dead}

    def database_cpu_seconds(self) -> float | None:
        """None if the server is on another machine, or in a container."""
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid()")
            server = usage.parent_if_named(cursor.fetchone()[0], "postgres")
        return server and sum(map(usage.cpu_seconds, usage.family_of(server)))

    def forget_peaks(self) -> None:
        self._peak_of_the_dead = 0
        for pid in (pid for role in ROLES for pid in self._pids(role)):
            usage.forget_peak(pid)

    def peaks_mib(self) -> dict[str, float]:
        peaks = {role: max(map(usage.peak_mib, self._pids(role))) for role in ROLES}
        return peaks | {"verdicts": max(peaks["verdicts"], self._peak_of_the_dead)}

    def stored_files(self) -> dict[str, int]:
        """Each one's size by its name."""
        paths = (self.folder / "files").rglob("*")
        return {path.name: path.stat().st_size for path in paths if path.is_file()}

    def stored_rows(self) -> dict[str, int]:
        """Each table's bytes as stored, without its indexes and what vacuum would free."""
        sizes = {}
        with connection.cursor() as cursor:
            for table in connection.introspection.table_names():
                cursor.execute(f'SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM "{table}" t')
                sizes[table] = cursor.fetchone()[0]
        return sizes

    def _pids(self, role: str) -> list[int]:
        return [pid for process in self._processes[role] for pid in usage.family_of(process.pid)]

    def _start(self, role: str, command: list[str], **options: Any) -> Path:
        """Returns the file that a worker touches once it is ready."""
        own = self.folder / "temporary" / f"{role}-{len(self._processes[role])}"
        own.mkdir(parents=True, exist_ok=True)
        (sign := own / "rackproof-alive").unlink(missing_ok=True)
        options |= {"env": os.environ | {"TMPDIR": str(own)}, "process_group": 0}
        with (self.folder / f"{role}.log").open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        self._processes[role].append(process)
        return sign

    def _on_server(self, statement: str) -> None:
        maintenance = urlsplit(self._server)._replace(path="/postgres").geturl()
        with psycopg.connect(maintenance, autocommit=True) as server:
            server.execute(statement)
