"""From the verdict on simulated servers to a verified archive: the CPU of each step.

    python -m benchmarks.report [--nodes 16] [--folder DIR]

It works in one process, on SQLite. `benchmarks.order` has real workers and a web server.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from acceptance.cli.portal import prepare
from acceptance.common.tuning import tune


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=16)
    parser.add_argument("--folder", type=Path, help="keep the delivery and the portal's data here")
    options = parser.parse_args()
    tune()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        prepare(folder / "data")
        measure(options.nodes, folder)


def measure(nodes: int, folder: Path) -> None:
    import evidence
    from acceptance.common import blobs
    from acceptance.jobs import services as jobs
    from acceptance.review.models import Outcome
    from acceptance.review.services import decisions
    from acceptance.trials.storing.files import Upload
    from acceptance.trials.storing.imports.services import start_import
    from benchmarks.check import hot_nodes
    from benchmarks.order.delivery import Delivery
    from tests.acceptance.parties import AGREE, PASSWORD, Parties

    delivery, parties = Delivery(folder / "delivery", nodes), Parties(days_ago=30)
    parties.agree(delivery.plan.read_text())
    packed = delivery.packed("all.tar.gz", [*delivery.early, *delivery.late])
    terms = decisions.Terms(Outcome.ACCEPTED, dict.fromkeys(hot_nodes(nodes), Outcome.REJECTED))

    def step(name: str, work: Callable[[], object]) -> None:
        start = time.process_time()
        work()
        jobs.run_due()
        assert not jobs.trouble_with(parties.id), jobs.trouble_with(parties.id)
        print(f"| {name} | {time.process_time() - start:.1f} |", flush=True)

    print("| Step | CPU seconds |\n| --- | ---: |")
    upload = Upload(packed.name, blobs.store_file(packed))
    step("Upload to verdict, and its jobs", lambda: start_import(parties.supplier, [upload]))
    seen = parties.trial.evaluation_id
    step(
        "Proposal to open signing",
        lambda: decisions.propose_decision(parties.customer, seen, terms),
    )
    for actor in (parties.customer, parties.supplier):
        decisions.sign_decision(actor, parties.trial.decisions.get(), AGREE, password=PASSWORD)
    step("Issue the sealed report", lambda: None)
    archive = folder / "archive.zip"
    step("Stream the archive", lambda: parties.archive(archive))
    step("Verify it", lambda: evidence.verify(archive).intact or sys.exit("It is not intact."))


if __name__ == "__main__":
    main()
