"""`rackproof backup`, `restore`, `fsck` and `account`: the operator's commands."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from acceptance.cli.options import add_data_option
from acceptance.common.errors import Refused
from acceptance.environment import data_folder

_Command = Callable[[argparse.Namespace], int]
_ACTIONS = ("password-link", "remove-second-factor", "unlink", "disable", "enable")


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    def command(name: str, words: str, run: _Command) -> argparse.ArgumentParser:
        parser = add_parser(name, help=words)
        add_data_option(parser)
        parser.set_defaults(run=partial(_with_outages_named, run))
        return parser

    for name, words, run in (
        ("backup", "write the database and every file to one zip", _backup),
        ("restore", "load a backup into an empty portal", _restore),
    ):
        command(name, words, run).add_argument("file", metavar="FILE", type=Path)
    fsck = command("fsck", "check every stored file and audit trail", _fsck)
    fsck.add_argument("--json", action="store_true", help="print JSON")
    account = command("account", "help someone back in, or keep them out", _account)
    account.add_argument("email", metavar="EMAIL")
    account.add_argument("action", choices=_ACTIONS)


def _with_outages_named(run: _Command, options: argparse.Namespace) -> int:
    """An outage must not exit with the status that means damage."""
    from botocore.exceptions import BotoCoreError, ClientError
    from django.db import Error

    try:
        return run(options)
    except (BotoCoreError, ClientError, Error) as error:
        raise Refused(f"The database or the file storage does not answer: {error}") from None


def _open_portal(data: Path | None, *, any_version: bool = False) -> None:
    """A mistyped folder must not pass for a sound, empty portal."""
    folder = data or data_folder()
    if not os.environ.get("DATABASE_URL") and not (folder / "rackproof.sqlite3").exists():
        raise Refused(f"There is no portal in {folder}. Name its folder with --data.")

    from acceptance.cli import portal

    portal.start_django(data)

    from acceptance.backup import schema

    if not schema.applied():
        raise Refused("That database holds no portal.")
    if not (any_version or schema.is_up_to_date()):
        raise Refused("The database is behind. Back it up, then run `rackproof migrate`.")


def _backup(options: argparse.Namespace) -> int:
    _open_portal(options.data, any_version=True)

    from acceptance.backup.backup import back_up

    count, faults = back_up(options.file)
    print(f"Wrote the database and {count:,} files to {options.file}. Keep it secret.")
    if faults:
        print(
            *faults,
            "Run `rackproof fsck`. If it finds nothing, a run closed meanwhile: back up again.",
            sep="\n",
            file=sys.stderr,
        )
    return int(bool(faults))


def _restore(options: argparse.Namespace) -> int:
    from acceptance.cli import portal

    options.file.open("rb").close()
    portal.start_django(options.data)

    from acceptance.backup.restore import restore

    print(f"Restored the portal as of {restore(options.file)}.")
    return _check(as_json=False)


def _fsck(options: argparse.Namespace) -> int:
    _open_portal(options.data)
    return _check(as_json=options.json)


def _check(*, as_json: bool) -> int:
    from acceptance.backup.fsck import fsck

    found = fsck()
    if as_json:
        print(
            json.dumps({"intact": not found.problems, "problems": found.problems, **found.counts})
        )
    else:
        checked = "{files:,} files, {chains:,} audit trails and {documents:,} documents"
        state = "NOT intact" if found.problems else "Intact"
        print(*found.problems, f"{state}: checked {checked.format(**found.counts)}.", sep="\n")
    return int(bool(found.problems))


def _account(options: argparse.Namespace) -> int:
    _open_portal(options.data)

    from django.conf import settings

    from acceptance.accounts import recovery

    user = recovery.find(options.email)
    if options.action == "password-link":
        link = settings.PUBLIC_URL + recovery.password_link(user)
        print(f"Pass on this address in the portal. It works once, for an hour:\n  {link}")
    elif options.action == "remove-second-factor":
        recovery.remove_second_factor(user)
        print(f"{user} has no second factor now.")
    elif options.action == "unlink":
        recovery.unlink(user)
        print(f"{user} signs in by password now.")
    else:
        recovery.set_active(user, options.action == "enable")
        print(f"The account of {user} is {options.action}d.")
    return 0
