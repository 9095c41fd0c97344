"""`rackproof verify`: checks a trial's archive."""

import argparse
import json
import re
from collections.abc import Callable
from pathlib import Path

from acceptance.cli.options import add_jobs_option
from evidence.hosts import name_some

_MOST_PROBLEMS = 50


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "verify",
        help="check an archive's files, signatures and verdict",
        epilog="Exit status: 0 intact, 1 not intact, 2 unreadable, 3 intact, but this version "
        "derives a worse verdict than the one signed.",
    )
    add = parser.add_argument
    add("archive", metavar="ARCHIVE", type=Path, help="the zip, or its unpacked folder")
    add("--receipt", metavar="FILE", type=Path, action="append", help="a signer's receipt")
    add("--key", action="append", help="a fingerprint or an SSH public key's file that you trust")
    add("--json", action="store_true", help="print JSON instead of words")
    add_jobs_option(parser)
    parser.set_defaults(run=run)


def _fingerprint(given: str) -> str:
    from evidence.signoff.proofs import ssh_key

    if re.fullmatch(r"SHA256:\S{43}|[0-9a-fA-F]{64}", given):
        return given
    return ssh_key(Path(given).read_text(encoding="utf-8-sig", errors="replace"))["id"]


def run(options: argparse.Namespace) -> int:
    from acceptance.cli.working import working
    from evidence import verify

    keys = [_fingerprint(given) for given in options.key or ()]
    with working(options.jobs) as workers:
        result = verify(options.archive, receipts=options.receipt or (), keys=keys, workers=workers)
    status = 1 if not result.intact else 3 if result.worse else 0
    if options.json:
        print(json.dumps(result.as_json()))
        return status
    problems = [f"{problem.check}: {problem.message}" for problem in result.problems]
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"And {len(problems) - _MOST_PROBLEMS} more; see --json."]
    headline = "✓ The archive is intact." if result.intact else "✕ The archive is NOT intact."
    if status == 3:
        worse = name_some(result.worse, most=50)
        headline = f"! The archive is intact, but this version derives a worse verdict on {worse}."
    elif result.differs_by_version:
        headline += " This version derives another result from it: see the notes."
    who = "the customer alone" if len(result.parties) == 1 else "both parties"
    state = f"{'Signed' if result.signed else 'Not signed'} by {who}"
    lines = [headline]
    if result.intact:
        lines += [str(result.title), f"{state}: {result.decision}"]
        if servers := result.servers:
            order = f"Order {result.order_number}: " if result.order_number else ""
            excepted = f", {servers.with_exceptions:,} with exceptions"
            lines.append(f"{order}{servers}{excepted if servers.with_exceptions else ''}.")
        if tranche := result.tranche:
            lines.append(
                f"It is about tranche {tranche['number']} of {tranche['of']}, not the whole order."
            )
        lines += (f"! {words}" for words in result.cautions)
        lines += filter(None, [result.hindsight])
    sections = {
        "Problems": problems,
        "Proved": result.proved if result.intact else [],
        "Not proved": result.not_proved if result.intact else [],
        "Notes": result.notes,
    }
    for title, items in sections.items():
        lines += ["", title, *(f"  - {item}" for item in items)] if items else []
    for line in lines:
        # An archive's words must not be able to redraw the terminal.
        print("".join(c if c.isprintable() else " " for c in line))
    return status
