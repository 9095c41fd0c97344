"""The main pages of a small and of a large simulated order: their time, size and memory.

    python -m benchmarks.pages [--nodes 16 1024] [--data DIR]

With --data each order is kept in DIR/NODES, and is measured again without being made again.
`rackproof serve --data DIR/1024` shows it. Sign in as buyer@example.org, with the password in
tests/acceptance/parties.py.
"""

import argparse
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from acceptance.cli import portal

FAILED_RUN = "gpu-0004-test_1"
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


def make(data: Path, count: int) -> None:
    portal.prepare(data)
    from acceptance.trials.models import Trial
    from benchmarks.simulated_order import simulated_order

    if not Trial.objects.exists():
        simulated_order(count)


def measure(data: Path) -> tuple[dict[str, tuple[float, float]], float]:
    """Each page's milliseconds and kilobytes, and the megabytes of the process that served them."""
    portal.start_django(data)
    from django.test import Client

    from acceptance.accounts.models import User
    from acceptance.trials.models import Trial

    browser, trial = Client(SERVER_NAME="localhost"), Trial.objects.get().id
    browser.force_login(User.objects.get(email="buyer@example.org"))
    figures = {}
    for name, page in PAGES.items():
        address = page.format(trial=trial) if page.startswith("/") else f"/trials/{trial}/{page}"
        times = []
        for _ in range(4):
            start = time.process_time()
            response = browser.get(address, follow=True)
            size = len(response.getvalue())
            times.append(1000 * (time.process_time() - start))
        assert response.status_code == 200, (name, response.status_code)
        # The first visit compiles the templates.
        figures[name] = statistics.median(times[1:]), size / 1000
    return figures, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def in_a_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def compare(folder: Path, counts: list[int]) -> None:
    for count in counts:
        in_a_new_process(make, folder / str(count), count)
    (small, least), (large, most) = (in_a_new_process(measure, folder / str(n)) for n in counts)
    print(f"| Page | {counts[0]:,} servers | {counts[1]:,} servers | Ratio | Size |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name in PAGES:
        (few, _), (many, size) = small[name], large[name]
        print(f"| {name} | {few:,.0f} ms | {many:,.0f} ms | {many / few:.1f} | {size:,.0f} kB |")
    print(f"| Peak memory | {least:,.0f} MB | {most:,.0f} MB | {most / least:.1f} | |")
    print("\nProcessor time, the median of 3 visits. The size is that of the larger order's page.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, nargs=2, default=[16, 1024])
    parser.add_argument("--data", type=Path, help="keep the orders in this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options.data or Path(scratch), options.nodes)
