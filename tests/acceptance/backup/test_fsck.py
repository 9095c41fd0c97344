from pathlib import Path

import pytest
from django.core.files.storage import default_storage
from django.db import connection

from acceptance.backup.fsck import fsck
from acceptance.backup.references import named_files
from acceptance.common import storage
from acceptance.common.database import removing
from acceptance.nodes.models import Piece
from tests.acceptance.everything import Everything
from tests.acceptance.parties import rates


def behind_the_portals_back(table, statement):
    with removing(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL session_replication_role = replica")
        else:
            cursor.execute(f"DROP TRIGGER IF EXISTS {table}_no_update")
        cursor.execute(statement.format(table))


def test_every_stored_file_is_named_and_missed(transactional_db):
    Everything()
    found = fsck()
    assert (found.problems, found.counts["unused"]) == ([], 0)
    assert len({sha256 for sha256, *_ in named_files()}) > 10

    for name in list(storage.names_in()):
        path = Path(default_storage.path(name))
        sound = path.read_bytes()
        path.chmod(0o600)
        path.write_bytes(sound + b" ")
        assert len(fsck().problems) == 1, name
        path.unlink()
        assert "missing" in fsck().problems[0], name
        path.write_bytes(sound)
    assert Piece.objects.count() > 1


@pytest.mark.parametrize(
    ("table", "statement", "words"),
    [
        ("audit_event", "UPDATE {} SET action = 'x' WHERE sequence = 3", "is broken"),
        ("audit_chain", "UPDATE {} SET length = length - 1", "audit trail"),
        ("trials_planversion", "UPDATE {} SET document = document || ' '", "plan version"),
        ("signing_statement", "UPDATE {} SET document = document || ' '", "statement"),
        (
            "trials_evaluation",
            "UPDATE {} SET outcome = replace(outcome, 'fail', 'pass')",
            "outcome",
        ),
        ("trials_runfile", "UPDATE {} SET path = 'other.csv'", "differs from its manifest"),
        ("trials_runfile", "DELETE FROM {}", "differs from its manifest"),
    ],
)
def test_an_altered_row_is_named(agreed, table, statement, words):
    agreed.run(rates(101, 99))
    agreed.decide("rejected")

    behind_the_portals_back(table, statement)

    assert any(words in problem for problem in fsck().problems)
