"""A cluster of eight in two racks whose node n6 is slow, and the simulated runs of its search."""

import json

from tests.evidence.bench import table

PLAN = {
    "title": "Eight servers",
    "system": {"nodes": "n[1-8]", "gpus_per_node": 2, "racks": {"A": "n[1-4]", "B": "n[5-8]"}},
    "stages": {"fabric": {"command": "all_reduce_perf", "takes": "1 min"}},
    "requirements": [
        {"id": "F-1", "title": "All-reduce over the cluster", "stage": "fabric", "each": "run"}
        | {"metric": "nccl.busbw", "at_least": "350 GB/s", "source": "specification"}
    ],
}
ALL = "n[1-8]"
#: Each test's nodes and bus bandwidth.
TESTS = [
    *(("n1,n2", 401), ("n3,n4", 398), ("n5,n6", 240), ("n7,n8", 403)),
    *(("n5,n7", 399), ("n6,n8", 242), ("n6,n7", 239), ("n[1-5],n7,n8", 372)),
]


def rate(gb_per_s):
    return {"nccl.csv": table("nccl.busbw", [gb_per_s], "GB/s")}


def opening(node, number=1, **run):
    """As an agent writes it before the run."""
    fields = {"type": "agent_opening", "version": 1, "agent": "0.2.0", "trial": "", "run": run}
    fields |= {"spool": node, "number": number, "previous": None, "node": node, "parts": [node]}
    return {f"{node}/agent/opening.json": json.dumps(fields)}
