"""Needs ../shared, so it runs only when it is named: pytest tests/journeys/real_output.py"""

from tests.journeys.acceptance_of_a_server import play
from tests.portal import ROOT

CORPUS = ROOT.parent / "shared" / "corpus"


def test_both_parties_accept_a_server_on_real_output(chromium, tmp_path):
    verdict = play(
        chromium,
        tmp_path,
        load_files=[
            CORPUS / "nvidia-smi-list/8xa100-sxm4.txt",
            CORPUS / "gpu-burn/8xa100-fp64-carriage-returns.log",
        ],
        links_file=CORPUS / "nccl-tests/all-reduce-8xa100-old-error-column-unchecked.log",
        slowest_bandwidth="235.03",
    )

    assert verdict["verdict"] == "pass"
    assert 16 < verdict["requirements"][0]["actual"] <= 16.926
