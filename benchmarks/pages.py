"""The main pages of a small and of a large simulated order: their time, size and memory.

    python -m benchmarks.pages [--nodes 16 1024] [--data DIR]

With --data each order is kept in DIR/NODES, and is measured again without being made again.
`rackproof serve --data DIR/1024` shows it. Sign in as buyer@example.org, with the password in
tests/acceptance/parties.py.
"""

import argparse
import resource
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from django.db import connection

from acceptance.cli import portal

FAILED_RUN, VISITS = "gpu-0004-test_1", 5
#: Under the trial's address, unless they begin with a slash.
PAGES = {
    "Home": "/",
    "First page": "",
    "First page, the servers that passed": "?status=pass",
    "Plan": "plan/",
    "A failed requirement": "requirements/S-1/",
    "A passed requirement": "requirements/S-2/",
    "Servers": "nodes/",
    "A failed server": "nodes/gpu-0004/",
    "A healthy server": "nodes/gpu-0001/",
    "Fleet comparison": "fleet/",
    "Finding a card": "fleet/?device=gpu-0004",
    "Packing list": "packing-list/",
    "Repairs": "repairs/",
    "Recording a repair": "repair/?node=gpu-0004",
    "Runs": "runs/",
    "Runs of one stage": "runs/?stage=test_5",
    "Runs on one server": "runs/?node=gpu-0004",
    "Runs with a problem": "runs/?problem=any",
    "A run": f"runs/{FAILED_RUN}/",
    "A file": f"runs/{FAILED_RUN}/files/results.csv",
    "Refiling a run": f"runs/{FAILED_RUN}/refile/",
    "Artifacts": "artifacts/",
    "Findings": "findings/",
    "A finding": "findings/1/",
    "Proposing the decision": "decisions/new/",
    "Audit trail": "audit/",
    "Audit trail, searched": "audit/?q=repair",
    "API: runs": "/api/v1/trials/{trial}/runs/",
    "API: findings": "/api/v1/trials/{trial}/findings/",
    "API: verdict": "/api/v1/trials/{trial}/verdict/",
}


class Visit(NamedTuple):
    ms: float
    queries: int
    kilobytes: float


def make(data: Path, count: int) -> None:
    portal.prepare(data)
    from acceptance.trials.models import Trial
    from benchmarks.simulated_order import simulated_order

    if not Trial.objects.exists():
        simulated_order(count)


@cache
def _signed_in(data: Path) -> tuple[Any, uuid.UUID]:
    portal.start_django(data)
    from django.test import Client

    from acceptance.accounts.models import User
    from acceptance.trials.models import Trial

    browser = Client(SERVER_NAME="localhost")
    browser.force_login(User.objects.get(email="buyer@example.org"))
    return browser, Trial.objects.get().id


def visit(data: Path, page: str) -> Visit:
    browser, trial = _signed_in(data)
    address = page.format(trial=trial) if page.startswith("/") else f"/trials/{trial}/{page}"
    queries = 0

    def counted(execute: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal queries
        queries += 1
        return execute(*arguments)

    start = time.process_time()
    with connection.execute_wrapper(counted):
        response = browser.get(address, follow=True)
        size = len(response.getvalue())
    assert response.status_code == 200, (page, response.status_code)
    return Visit(1000 * (time.process_time() - start), queries, size / 1000)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def in_a_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def compare(folder: Path, counts: list[int]) -> None:
    for count in counts:
        in_a_new_process(make, folder / str(count), count)
    small, large = (f"{count:,} servers" for count in counts)
    print(f"| Page | {small} | {large} | Ratio | Queries | Size |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with ProcessPoolExecutor(1) as first, ProcessPoolExecutor(1) as second:
        servers = [(first, folder / str(counts[0])), (second, folder / str(counts[1]))]
        for name, page in PAGES.items():
            # In turns, so that both meet the same load on the machine.
            turns = [
                [server.submit(visit, data, page).result() for server, data in servers]
                for _ in range(VISITS)
            ]
            few, many = map(min, zip(*turns, strict=True))
            print(
                f"| {name} | {few.ms:,.0f} ms | {many.ms:,.0f} ms | {many.ms / few.ms:.1f} "
                f"| {few.queries}, {many.queries} | {many.kilobytes:,.0f} kB |"
            )
        least, most = (server.submit(peak_megabytes).result() for server, _ in servers)
    print(f"| Peak memory | {least:,.0f} MB | {most:,.0f} MB | {most / least:.1f} | | |")
    print(f"\nProcessor time, the least of {VISITS} visits. The size is that of the larger page.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, nargs=2, default=[16, 1024])
    parser.add_argument("--data", type=Path, help="keep the orders in this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options.data or Path(scratch), options.nodes)
