"""Zooming into a simulated 72-hour soak and a 30-minute run, with a real web server and worker.

    DATABASE_URL=… REDIS_URL=… python -m benchmarks.zoom [--hours 72] [--folder DIR]

It makes a database of its own beside the one named. Each window is asked for at ten places in the
run. The time is the web process's CPU for one page. `--folder` keeps the deliveries.
"""

import argparse
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

from benchmarks.check import MAKE_DELIVERY
from benchmarks.order.installation import Installation
from evidence.runs.folder import read_runs
from tests.portal import eventually

PLACES = 10
WINDOWS = {"The whole run": None, "A day": 86_400, "2 hours": 7200, "20 minutes": 1200, "10 s": 10}


def delivery_of(folder: Path, hours: float) -> Path:
    if not (delivery := folder / f"{hours:g}-hours").exists():
        options = ["--nodes", "1", "--soak-hours", str(hours)]
        subprocess.run([sys.executable, MAKE_DELIVERY, delivery, *options], check=True)
    return delivery


def judged(delivery: Path) -> tuple[Any, Any]:
    """A trial of its own that holds the delivery's one run, and that run's description."""
    from tests.acceptance.parties import Parties

    parties, [run] = Parties(days_ago=10), read_runs(delivery / "runs").runs
    parties.agree((delivery / "plan.yaml").read_text())
    parties.time += timedelta(days=9, hours=12)
    files = {name: path.read_bytes() for name, path in run.files.items()}
    parties.run(files, **run.description.as_json())
    eventually(lambda: not parties.trial.is_evaluating, "the verdict", 1800)
    assert parties.trial.evaluation.verdict == "pass", parties.trial.evaluation.sentence
    for actor in (parties.customer, parties.supplier):  # the next trial's people take these
        actor.user.email = f"{delivery.name}-{actor.user.email}"
        actor.user.save()
    return parties, run.description


def measure(installation: Installation, delivery: Path) -> dict[str, str]:
    from benchmarks.order.browser import Browser

    installation.forget_peaks()
    before = installation.stored_rows()["trials_cachedtile"]
    parties, run = judged(delivery)
    browser, path = (
        Browser(installation.url, parties.customer),
        parties.url("run-telemetry", run.id),
    )
    for _ in range(PLACES):  # each process loads its templates once
        browser.get(path)
    figures = {}
    for name, seconds in WINDOWS.items():
        if (span := seconds or run.seconds) > run.seconds:
            continue
        spent = installation.cpu_seconds()["web"]
        for place in range(PLACES):
            start = round((run.seconds - span) * place / (PLACES - 1))
            assert "Clock (MHz)" in browser.get(f"{path}?start={start}&end={start + span}").text
        figures[name] = f"{1000 * (installation.cpu_seconds()['web'] - spent) / PLACES:.0f} ms"
    peaks, tiles = (
        installation.peaks_mib(),
        installation.stored_rows()["trials_cachedtile"] - before,
    )
    return figures | {
        "A web process's peak": f"{peaks['web']:.0f} MiB",
        "A worker's peak": f"{max(peaks['verdicts'], peaks['reports']):.0f} MiB",
        "Tiles": f"{tiles / 10**6:.2f} MB",
    }


def main(scratch: Path, folder: Path, hours: float) -> None:
    deliveries = [delivery_of(folder, length) for length in (0.5, hours)]
    installation = Installation(scratch / "data")

    from acceptance.backup.schema import bring_up_to_date

    try:
        installation.wipe()
        bring_up_to_date()
        installation.start(workers=1)
        short, long = (measure(installation, delivery) for delivery in deliveries)
    finally:
        installation.stop()
        installation.drop_database()
    print(f"| | 30 minutes | {hours:g} hours |\n| --- | ---: | ---: |")
    for name, figure in long.items():
        print(f"| {name} | {short.get(name, '')} | {figure} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=float, default=72)
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), given.folder or Path(temporary), given.hours)
