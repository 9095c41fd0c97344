import os
import signal
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from tests.portal import RACKPROOF, Portal, eventually


def test_the_portal_outlives_its_worker_and_a_power_cut(tmp_path):
    with Portal(tmp_path, from_nothing=True) as portal:
        assert portal.url.startswith("http://127.0.0.1:")
        first_link = portal.set_up_link
        [worker] = portal.children("verdicts")
        os.killpg(worker, signal.SIGKILL)
        portal.python(
            "from tests.acceptance.parties import Parties, rates\n"
            "parties = Parties(); parties.agree(); parties.run(rates(101, 99))"
        )
        portal.kill()
        portal.start()

        verdict = "from acceptance.trials.models import Trial\n"
        verdict += "print(json.dumps(Trial.objects.get().evaluation.verdict))"
        eventually(lambda: portal.python(verdict) == "fail", "the verdict")
        assert "/setup/" not in portal.output
        assert "Traceback" not in portal.output
        with pytest.raises(urllib.error.HTTPError, match="410"):
            urllib.request.urlopen(first_link)

        [worker] = portal.children("verdicts")
        os.killpg(worker, signal.SIGKILL)
        eventually(lambda: set(portal.children("verdicts")) - {worker}, "a new worker")
        assert portal.stop() == 0


def test_a_port_in_use_is_named_before_anything_is_written(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [RACKPROOF, "serve", "--port", port, "--data", tmp_path / "data"]
        done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 2
    assert f"Cannot listen on 127.0.0.1:{port}" in done.stderr
    assert not (tmp_path / "data").exists()
