import argparse
import os
import tempfile
from pathlib import Path

import benchmarks.order
from benchmarks.order.delivery import Delivery
from benchmarks.order.installation import Installation

STEPS = ("check", "upload", "one-more", "propose", "pages", "sign", "archive")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=benchmarks.order.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--nodes", type=int, default=16)
    add("--workers", type=int, nargs="+", default=[2], help="upload once for each of these counts")
    add("--kill", action="store_true", help="kill a worker while it reads, and start another")
    add("--zip", action="store_true", help="send a zip, and not a tar.gz with hard links")
    add("--beside", action="store_true", help="run `check` during the upload, and not before it")
    add("--steps", nargs="+", choices=STEPS, default=STEPS)
    add("--data", type=Path, help="keep everything here")
    options = parser.parse_args()
    if not all(map(os.environ.get, ("DATABASE_URL", "REDIS_URL"))):
        parser.error("Set DATABASE_URL and REDIS_URL.")
    if options.nodes < 2:
        parser.error("An order has at least 2 nodes.")
    steps = set(options.steps) - ({"check"} if options.beside else set())
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.data or Path(scratch)).resolve() / f"{options.nodes}-nodes"
        installation = Installation(folder / "portal")
        try:
            measure(Delivery(folder / "delivery", options.nodes), installation, steps, options)
        finally:
            installation.stop()
            if not options.data:
                installation.drop_database()


def measure(
    delivery: Delivery, installation: Installation, steps: set[str], options: argparse.Namespace
) -> None:
    from benchmarks.order.steps import Order  # needs Django, which the installation has set up

    order = Order(delivery, installation)
    if "check" in steps:
        order.check()
    for workers in options.workers if "upload" in steps else ():
        order.upload(workers, as_zip=options.zip, kill=options.kill, beside_check=options.beside)
    later = [step for step in STEPS[2:] if step in steps]
    if later and "upload" not in steps:
        order.resume(options.workers[-1])
    for step in later:
        getattr(order, step.replace("-", "_"))()


if __name__ == "__main__":
    main()
