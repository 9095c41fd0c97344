"""SQLite's index for parts of words. PostgreSQL consults its own unasked."""

from django.db import connection
from django.db.models import Q

_TABLE = "audit_trigrams"
#: A word that more events hold is soon found by reading the newest.
_MOST_EVENTS = 900
_LONGEST_PROBE = 64


def may_hold(word: str, column: str) -> Q:
    """Keeps at least the events whose details hold the word. `column` has an event's id."""
    if connection.vendor != "sqlite" or len(word) < 3:
        return Q()
    if _TABLE not in connection.introspection.table_names():
        return Q()
    probe = word[:_LONGEST_PROBE]
    trigrams = {probe[at : at + 3].replace('"', '""') for at in range(len(probe) - 2)}
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT rowid FROM {_TABLE} WHERE {_TABLE} MATCH %s LIMIT {_MOST_EVENTS + 1}",
            [" AND ".join(f'"{one}"' for one in trigrams)],
        )
        events = [event for (event,) in cursor.fetchall()]
    return Q(**{f"{column}__in": events}) if len(events) <= _MOST_EVENTS else Q()
