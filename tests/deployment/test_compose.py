import json
import re

import pytest

from tests.deployment.stack import PORTAL, compose
from tests.portal import ROOT

NEEDED = dict.fromkeys(re.findall(r"^(\w+)=$", (ROOT / ".env.example").read_text(), re.M), "x")


@pytest.mark.parametrize("name", NEEDED)
def test_no_secret_has_a_default(name):
    done = compose(**NEEDED | {name: ""})

    assert (done.returncode != 0, name in done.stderr) == (True, True)


def test_every_service_is_checked_and_only_the_proxy_faces_the_network():
    services = json.loads(compose(**NEEDED).stdout)["services"]

    assert {name for name, one in services.items() if "healthcheck" not in one} == {"migrate"}
    ports = ((name, port) for name, one in services.items() for port in one.get("ports", ()))
    assert {name for name, port in ports if port.get("host_ip") != "127.0.0.1"} == {"proxy"}
    for name in (*PORTAL, "postgres"):
        assert [volume["type"] for volume in services[name]["volumes"]] == ["volume"]
    assert re.findall(r"^USER (.+)", (ROOT / "Dockerfile").read_text(), re.M) == ["rackproof"]
