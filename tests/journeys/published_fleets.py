"""Published fleets from ../shared, through `import` and `check`. CI names this file."""

import json
import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.portal import RACKPROOF, ROOT

PEERS = ROOT.parent / "shared/peer-data"
SLOWER = ("--value", "perf", "--lower-is-better")
BANDWIDTH = ("--value", "peak_busbw_GBs", "--unit", "GB/s", "--by", "test", "--by", "G")


def loaded(folder, file, *options):
    subprocess.run([RACKPROOF, "import", PEERS / file, "--out", folder, *options], check=True)
    page = Path(os.environ.get("SCREENSHOTS", folder), f"{Path(file).stem}.html")
    check = [RACKPROOF, "check", folder / "plan.yaml", folder / "runs", "--json", "--html", page]
    return json.loads(subprocess.run(check, capture_output=True).stdout), page.read_text()


@pytest.mark.parametrize(
    "name", ["longhorn-sgemm", "longhorn-pagerank", "frontera-resnet", "lonestar6-resnet"]
)
def test_the_slow_gpus_are_those_that_pandas_finds(tmp_path, name):
    medians = pd.read_csv(PEERS / f"fleet-data/{name}.csv").groupby("uuid")["perf"].median()

    verdict, page = loaded(tmp_path, f"fleet-data/{name}.csv", *SLOWER)

    failed = verdict["requirements"][0]["failed"]
    assert {row["gpu"] for row in failed} == set(medians[medians > 1.05 * medians.median()].index)
    assert f"{len(medians)} cards in order" in page


def test_the_unhealthy_fabric_shows_its_bad_pairs(tmp_path):
    verdict, page = loaded(tmp_path, "fleet-data/h100-a-nccl-pairs.csv", *BANDWIDTH)

    assert ("cnode2-013", "cnode2-016") in {
        (row["src"], row["dst"]) for row in verdict["requirements"][0]["failed"]
    }
    assert "unavailable" in verdict["requirements"][0]["reasons"]
    assert "Node cnode2-016" in page


@pytest.mark.parametrize("name", ["h100-b-nccl-pairs", "h100-b-nccl-single-node"])
def test_the_other_cluster_loads(tmp_path, name):
    assert len(loaded(tmp_path, f"fleet-data/{name}.csv", *BANDWIDTH)[0]["nodes"]) == 10


def test_superbenchs_own_rules_withhold_a_pass_from_the_same_nodes(tmp_path):
    own = PEERS / "superbench-diagnosis"
    options = ("--rules", own / "test_rules.yaml", "--reference", own / "test_baseline.json")

    verdict, _ = loaded(tmp_path, own / "test_results.jsonl", *options)

    assert list(verdict["nodes"].values()) == ["fail", "pass", "fail"]
