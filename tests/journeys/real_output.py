"""Needs ../shared, so it runs only when it is named: pytest tests/journeys/real_output.py"""

import re
from datetime import UTC, datetime

from tests.journeys.acceptance_of_a_server import play
from tests.portal import ROOT

CORPUS = ROOT.parent / "shared" / "corpus"


def test_both_parties_accept_a_server_on_real_output(chromium, tmp_path):
    # A run is added after the plan is agreed, so the log's own dates would be another time's.
    burn = (CORPUS / "gpu-burn/8xa100-fp64-carriage-returns.log").read_bytes()
    now = f"{datetime.now(UTC):%a %b %d %H:%M:%S UTC %Y}".encode()
    (tmp_path / "burn.log").write_bytes(re.sub(rb"Thu Mar 10 [\d:]+ UTC 2022", now, burn))

    verdict = play(
        chromium,
        tmp_path,
        load_files=[
            CORPUS / "nvidia-smi-list/8xa100-sxm4.txt",
            tmp_path / "burn.log",
        ],
        links_file=CORPUS / "nccl-tests/all-reduce-8xa100-old-error-column-unchecked.log",
        slowest_bandwidth="235.03",
    )

    assert verdict["verdict"] == "pass"
    assert 16 < verdict["requirements"][0]["actual"] <= 16.926
