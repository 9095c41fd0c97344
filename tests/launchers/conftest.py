import json
import secrets
import subprocess
import sys

import pytest

from tests.agents.test_with_portal import Trial
from tests.launchers.machines import give, with_bytecode
from tests.portal import ROOT, Portal

#: `Portal.python` starts Django anew for each call, which would take a fifth of these tests' time.
SHELL = """
from acceptance.environment import configure
import django, json, sys
configure(); django.setup()
django.conf.settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
for line in sys.stdin:
    exec(json.loads(line), {"json": json})
    print("done", flush=True)
"""


@pytest.fixture(scope="session")
def portal(tmp_path_factory):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        Portal(tmp_path_factory.mktemp("portal")) as portal,
        subprocess.Popen(
            [sys.executable, "-c", SHELL], env=portal.environment, cwd=ROOT, **pipes
        ) as shell,
    ):

        def python(code):
            print(json.dumps(code), file=shell.stdin, flush=True)
            printed = ""
            while (line := shell.stdout.readline()) != "done\n":
                assert line, "The code failed."
                printed += line
            return json.loads(printed or "null")

        portal.python = python
        yield portal


@pytest.fixture
def login(new_node):
    """The machine from which the fan-out is started."""
    login = new_node("login", cards=0)
    give(login, "ssh", "ssh-keygen")
    return login


@pytest.fixture
def new_trial(portal, login):
    """With only that machine enrolled."""

    def new_trial(plan):
        trial = Trial(portal, secrets.token_hex(2), plan)
        trial.enrol(login)
        served = login.command[-1]
        served.write_bytes(with_bytecode(served.read_bytes()))
        return trial

    return new_trial
