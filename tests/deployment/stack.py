"""The services of docker-compose.yml as processes, each with a folder and ports of its own.

The commands, settings and health checks come from `docker-compose config`. PostgreSQL, Redis and
the S3 server belong to the stack, so a test may kill them.
"""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import boto3
import psycopg
from botocore.exceptions import BotoCoreError, ClientError

from tests.portal import ROOT, eventually, run_python

PORTAL = ("web", "verdicts", "reports", "beat")
_AS_ROOT = os.geteuid() == 0


def free_port():
    """Below the range that outgoing connections take, and with room for SeaweedFS's second one."""
    while True:
        port = 10_000 + secrets.randbelow(10_000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for one in (port, port + 10_000):
                held.enter_context(socket.create_server(("127.0.0.1", one)))
            return port


def compose(**variables):
    command = ["docker-compose", "--env-file", os.devnull, "--profile", "tls", "config"]
    return subprocess.run(
        [*command, "--format", "json"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )


def _postgres(program):
    found = [shutil.which(program), *Path("/usr/lib/postgresql").glob(f"*/bin/{program}")]
    return str(next(filter(None, found)))


class Stack:
    def __init__(self, *, s3=False, tls=False, under=None, **settings):
        # PostgreSQL refuses to run as root, and its own user must reach the folder.
        self.folder = Path(tempfile.mkdtemp(prefix="rackproof-stack-", dir=under))
        self.folder.chmod(0o755)
        self.ports = {name: free_port() for name in ("web", "web2", "5432", "6379", "s3", "proxy")}
        self.url = f"http://127.0.0.1:{self.ports['web']}"
        self.public = f"https://localhost:{self.ports['proxy']}" if tls else self.url
        self.password, self.processes = secrets.token_hex(32), {}
        names = ("RACKPROOF_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
        done = compose(RACKPROOF_URL=self.public, **dict.fromkeys(names, self.password))
        assert done.returncode == 0, done.stderr
        self.services, self.settings = json.loads(done.stdout)["services"], settings
        if s3:
            self.settings |= {
                "RACKPROOF_S3_URL": f"http://127.0.0.1:{self.ports['s3']}/evidence/portal",
                "AWS_ACCESS_KEY_ID": "rackproof",
                "AWS_SECRET_ACCESS_KEY": self.password,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        self.has_s3 = s3

    def __enter__(self):
        try:
            self._create_database()
            self.start("redis", *["s3"] * self.has_s3)
            self.migrated = self.run(*self._local(self.services["migrate"]["command"]))
            assert self.migrated.returncode == 0, self.migrated.stderr
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        # Unlike SIGKILL, this lets PostgreSQL and gunicorn free their shared memory.
        for process in self.processes.values():
            process.send_signal(signal.SIGQUIT)
        for name, process in list(self.processes.items()):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(3 if name.startswith(("web", "postgres")) else 0)
            self.kill(name)
        shutil.rmtree(self.folder)

    def start(self, *names):
        """`web2` is a second `web`, as on another machine."""
        for name in names:
            command, options = self._command(name), {}
            if name == "postgres" and _AS_ROOT:
                options = {"user": "postgres"}
            with (self.folder / f"{name}.log").open("a") as log:
                self.processes[name] = subprocess.Popen(
                    command,
                    env=self.environment(name),
                    cwd=self.folder,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                    **options,
                )
        for name in names:
            eventually(lambda name=name: self.is_healthy(name), f"{name} to be healthy", 180)

    def kill(self, name):
        process = self.processes.pop(name)
        # PostgreSQL's children each lead a group of their own.
        listed = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True)
        for kill, pid in ((os.killpg, process.pid), *((os.kill, c) for c in listed.stdout.split())):
            with contextlib.suppress(ProcessLookupError):
                kill(int(pid), signal.SIGKILL)
        process.wait()
        (self.folder / name / "rackproof-alive").unlink(missing_ok=True)

    def is_healthy(self, name):
        assert self.processes[name].poll() is None, self.log(name)
        if name == "s3":
            return self._has_bucket()
        if name == "proxy":
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.ports["proxy"])) == 0
        kind, *check = self._local(self._service(name)["healthcheck"]["test"], name)
        check = ["sh", "-c", check[0].replace("$$", "$")] if kind == "CMD-SHELL" else check
        return self.run(*check, on=name).returncode == 0

    def environment(self, name="operator"):
        """With S3, no two services share a folder."""
        (own := self.folder / name).mkdir(exist_ok=True)
        given = self._service(name).get("environment", {})
        return {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            **{"HOME": str(own), "TMPDIR": str(own), "HTTP_PORT": str(free_port())},
            "RACKPROOF_DATA": str((own if self.has_s3 else self.folder) / "data"),
            **dict(zip(given, self._local(given.values(), name), strict=True)),
            **self.settings,
        }

    def run(self, *command, on="operator"):
        return subprocess.run(
            command, env=self.environment(on), cwd=self.folder, capture_output=True, text=True
        )

    def python(self, code):
        return run_python(code, self.environment())

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def bucket(self):
        return boto3.resource(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self.ports['s3']}",
            aws_access_key_id="rackproof",
            aws_secret_access_key=self.password,
            region_name="us-east-1",
        ).Bucket("evidence")

    def _service(self, name):
        return self.services.get(name.rstrip("2"), self.services["migrate"])

    def _local(self, words, name=""):
        ports = self.ports | {"8000": self.ports["web2" if name == "web2" else "web"]}
        hosts = (re.sub(r"\b(web|postgres|redis)(?=:\d)|0\.0\.0\.0", "127.0.0.1", w) for w in words)
        return [re.sub(r"\b(8000|5432|6379)\b", lambda p: str(ports[p[0]]), w) for w in hosts]

    def _command(self, name):
        own = self.folder / name
        if name == "postgres":
            place = ("-h", "127.0.0.1", "-p", str(self.ports["5432"]), "-k", "")
            return [_postgres("postgres"), "-D", own / "cluster", *place]
        if name == "proxy":
            return ["caddy", "run", "--config", ROOT / "deploy/Caddyfile"]
        if name == "s3":
            ports = (f"-{part}.port={free_port()}" for part in ("master", "volume", "filer"))
            place = ("-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-s3.port={self.ports['s3']}", *ports)
            quiet = ("-master.telemetry=false", "-s3.port.iceberg=0", "-volume.minFreeSpace=1MiB")
            sizes = ("-master.volumeSizeLimitMB=64", "-volume.max=30")
            return ["weed", "server", "-s3", f"-dir={own}", *place, *quiet, *sizes]
        loopback = ["--bind", "127.0.0.1"] * (name == "redis")
        return self._local(self._service(name)["command"], name) + loopback

    def _create_database(self):
        (own := self.folder / "postgres").mkdir()
        (own / "password").write_text(self.password)
        if _AS_ROOT:
            shutil.chown(own, "postgres")
        options = ("--username=rackproof", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        subprocess.run(
            [_postgres("initdb"), *options, "--locale=C.UTF-8", "--pwfile=password", "cluster"],
            cwd=own,
            user="postgres" if _AS_ROOT else None,
            check=True,
            capture_output=True,
        )
        self.start("postgres")
        self.sql("CREATE DATABASE rackproof", "postgres")

    def sql(self, statement, database="rackproof"):
        url = self.environment()["DATABASE_URL"].rpartition("/")[0]
        with psycopg.connect(f"{url}/{database}", autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _has_bucket(self):
        try:
            if not self.bucket().creation_date:
                self.bucket().create()
            self.bucket().put_object(Key="probe", Body=b"x" * 10_000)
        except (BotoCoreError, ClientError):
            return False
        return True
