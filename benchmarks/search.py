"""Searches of a million simulated audit events on PostgreSQL, through the REST API.

    DATABASE_URL=postgres://…/SCRATCH python -m benchmarks.search [--events 1000000]

It fills the database, so give it an empty one. The exit status is 1 if any p95 is over 200 ms.
"""

import argparse
import hashlib
import json
import random
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import django

from acceptance.environment import configure

TRIALS, PEOPLE, NODES, QUERIES = 200, 40, 1000, 60
ACTIONS = ("run.registered", "run.files_added", "run.closed", "run.identified", "verdict.computed")
START = datetime(2026, 1, 1, tzinfo=UTC)


def sha256(*of: object) -> str:
    return hashlib.sha256(repr(of).encode()).hexdigest()


def card(node: int, slot: int) -> str:
    return f"GPU-{uuid.UUID(sha256(node, slot)[:32])}"


def fill(count: int, chains: list[uuid.UUID], people: list[uuid.UUID]) -> None:
    from django.db import connection

    def events():
        for n in range(1, count + 1):
            at, chain = START + timedelta(seconds=20 * n), chains[n * TRIALS // (count + 1)]
            actor, party = people[n // 5 % PEOPLE], ("customer", "supplier")[n // 5 % 2]
            yield n, chain, n, at, ACTIONS[n % 5], actor, party, "", "", "", sha256(n)

    def details():
        for n in range(1, count + 1):
            node = n // 5 % NODES
            data = {"manifest": sha256(n, "m"), "nodes": [f"gpu-{node:04}"]}
            if n % 5 == 1:
                data["files"] = {name: sha256(n, name) for name in ("stdout.log", "dmesg.txt")}
            elif n % 5 == 3:
                data["uuids"] = [card(node, slot) for slot in range(8)]
                data["serials"] = [f"1654{node:06}{slot:03}" for slot in range(8)]
            summary = f"Closed run load-{n // 5} of stage load on gpu-{node:04} as completed."
            words = (ACTIONS[n % 5], "Simulated person", summary, json.dumps(data), sha256(n))
            yield n, "", words[1], summary, words[3], "\n".join(words).casefold()

    def mentions():
        for n in range(1, count + 1):
            yield from ((n, f"gpu-{n // 5 % NODES:04}"), (n, f"run load-{n // 5}"))

    def identifiers():
        for n in range(3, count + 1, 5):
            node, chain = n // 5 % NODES, chains[n * TRIALS // (count + 1)]
            names = (f"{card(node, slot)}\n1654{node:06}{slot:03}" for slot in range(8))
            yield chain, f"run load-{n // 5}", "\n".join(names).casefold()

    tables = {
        "audit_event (id, chain_id, sequence, at, action, actor, party, about, detail_digest, "
        "previous, hash)": events(),
        "audit_detail (event_id, salt, actor_name, summary, data, search)": details(),
        "audit_mention (event_id, name)": mentions(),
        "audit_identifiers (chain_id, topic, search)": identifiers(),
    }
    with connection.cursor() as cursor:
        cursor.execute("SELECT indexdef FROM pg_indexes WHERE indexname LIKE 'audit_%_search'")
        indexes = [index for (index,) in cursor.fetchall()]
        cursor.execute("DROP INDEX audit_detail_search, audit_identifiers_search")
        for table, rows in tables.items():
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        for statement in ("SET maintenance_work_mem = '1GB'", *indexes, "VACUUM ANALYZE"):
            cursor.execute(statement)


def searcher(count: int):
    """Someone who may see every one of the trials."""
    from django.test import Client

    from acceptance.accounts.models import Organisation, User
    from acceptance.audit.models import Chain
    from acceptance.trials.models import Trial

    if not User.objects.exists():
        organisation = Organisation.objects.create(name="Simulated")
        people = [
            User.objects.create(email=f"{n}@x.example", name=f"Name{n}x") for n in range(PEOPLE)
        ]
        organisation.memberships.create(user=people[0], role="viewer")
        trials = [Trial.objects.create(title="Simulated") for _ in range(TRIALS)]
        for trial in trials:
            trial.parties.create(side="customer", organisation=organisation)
            Chain.objects.create(id=trial.id)
        fill(count, [trial.id for trial in trials], [person.id for person in people])
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.get(email="0@x.example"))
    return client


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=1_000_000)
    count, pick = parser.parse_args().events, random.Random(1).randrange
    configure(Path(tempfile.mkdtemp()))
    django.setup()
    from django.core.management import call_command

    call_command("migrate", verbosity=0)
    client = searcher(count)

    def a_day():
        since = START + timedelta(seconds=20 * pick(count))
        return {"since": since.isoformat(), "before": (since + timedelta(days=1)).isoformat()}

    kinds = {
        "Part of a card's UUID": lambda: {"q": card(pick(NODES), pick(8))[4:12]},
        "A whole UUID": lambda: {"q": card(pick(NODES), pick(8))},
        "A serial number": lambda: {"q": f"1654{pick(NODES):06}{pick(8):03}"},
        "A whole hash": lambda: {"q": sha256(pick(count), "m")},
        "Common words": lambda: {"q": "closed completed"},
        "A word that is nowhere": lambda: {"q": f"thermal{pick(1000)}"},
        "A node": lambda: {"node": f"gpu-{pick(NODES):04}"},
        "A person and an action": lambda: {"actor": f"Name{pick(PEOPLE)}x", "action": "run.closed"},
        "One day, and a word": lambda: {"q": "dmesg", **a_day()},
    }
    print("| Search | Median ms | p95 ms |\n| --- | ---: | ---: |")
    worst = 0.0
    for name, query in kinds.items():
        times = []
        for _ in range(QUERIES):
            start = time.perf_counter()
            assert client.get("/api/v1/events/", query()).status_code == 200
            times.append(1000 * (time.perf_counter() - start))
        median, p95 = (sorted(times)[int(QUERIES * share) - 1] for share in (0.5, 0.95))
        worst = max(worst, p95)
        print(f"| {name} | {median:.0f} | {p95:.0f} |", flush=True)
    return int(worst >= 200)


if __name__ == "__main__":
    sys.exit(main())
