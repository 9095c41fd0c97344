"""`rackproof demo`: the portal with simulated example trials."""

import argparse
import os
import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from acceptance.cli.options import add_portal_options
from acceptance.common.errors import Refused

if TYPE_CHECKING:
    from acceptance.trials.models import Trial

_SERVICES = (
    *("DATABASE_URL", "REDIS_URL", "RACKPROOF_S3_URL", "EMAIL_URL"),
    *("RACKPROOF_SEAL_P12", "RACKPROOF_TIMESTAMP_URL"),
)
_EXPORTED = ("report.pdf", "plan.yaml", "runs", "archive.zip", "delivery.zip")


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("demo", help="run the portal with simulated example trials")
    add_portal_options(parser, "rackproof-demo")
    parser.add_argument(
        "--export",
        metavar="DIR",
        type=Path,
        help="write a signed example trial and a supplier's zip there instead of serving",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    return _export(options.export, options.data) if options.export else _serve(options)


def _examples(data: Path, *, signed_only: bool) -> "Trial":
    from acceptance.cli import portal

    portal.prepare(data)

    from acceptance.demo.examples import create_examples

    return create_examples(signed_only=signed_only)


def _serve(options: argparse.Namespace) -> int:
    from acceptance.cli import portal

    listener = portal.listen(options.host, options.port)
    print(
        "Preparing the example trials. The first time, that takes about half a minute…", flush=True
    )
    _examples(options.data or Path("rackproof-demo"), signed_only=False)

    from acceptance.demo.example import email_of, password_of

    sides = ("customer", "supplier")
    greeting = [
        "All data is simulated. Sign in as either party, the second in a private window:",
        *(f"  {side}:  {email_of(side)}  password {password_of(side)}" for side in sides),
    ]
    return portal.serve(listener, greeting)


def _export(folder: Path, data: Path | None) -> int:
    if any((folder / name).exists() for name in _EXPORTED):
        raise Refused(
            f"{folder} already holds an export or files of the same names. Name a new folder."
        )
    with tempfile.TemporaryDirectory(prefix="rackproof-") as scratch:
        if data is None:
            # An export needs no service, and must leave nothing behind in one.
            for name in _SERVICES:
                os.environ.pop(name, None)
        trial = _examples(data or Path(scratch), signed_only=data is None)

        from acceptance.demo.delivery import write_delivery
        from acceptance.review.archives import archive
        from acceptance.review.archives.export import export_to_folder
        from acceptance.review.reports.issuing import issue_report

        issue_report(trial.id)
        export_to_folder(trial, folder)
        with (folder / "archive.zip").open("wb") as file:
            file.writelines(archive.stream(trial.decisions.latest("number")))
        write_delivery(folder / "delivery.zip")
    command = shlex.join(["rackproof", "check", str(folder / "plan.yaml"), str(folder / "runs")])
    print(f"Wrote report.pdf, plan.yaml, runs/ and archive.zip to {folder}. The data is simulated.")
    print(f"Derive its verdict again with: {command}")
    print(f"Check the archive with: rackproof verify {shlex.quote(str(folder / 'archive.zip'))}")
    delivery = shlex.quote(str(folder / "delivery.zip"))
    print(f"Find the faults in a simulated supplier's files with: rackproof inspect {delivery}")
    return 0
