"""Which version the database is at, and bringing it to this one."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from acceptance.common.errors import Refused
from acceptance.trials.verdicts.evaluation import reevaluate_after_upgrade

Step = tuple[str, str]
#: Django fills these again, or they hold only who is signed in.
_NOT_DATA = ("auth", "contenttypes", "sessions")
_LOCK = 0x7261636B


def applied() -> list[Step]:
    steps = sorted(MigrationLoader(connection).applied_migrations)
    require_known(steps, "The database")
    return steps


def require_known(steps: Collection[Step], what: str) -> None:
    if set(steps) - set(MigrationLoader(None).disk_migrations):
        raise Refused(f"{what} was written by a later Rackproof. Install that version.")


def is_up_to_date() -> bool:
    return set(MigrationLoader(None).graph.leaf_nodes()) <= set(applied())


def tables_at(steps: list[Step]) -> dict[str, type[Model]]:
    """The models as they were after these migrations, by their label."""
    models = MigrationLoader(None).project_state(steps).apps.get_models(include_auto_created=True)
    return {one._meta.label_lower: one for one in models if one._meta.app_label not in _NOT_DATA}


def migrate_to(steps: Collection[Step]) -> None:
    executor = MigrationExecutor(connection)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate([], [one for one in plan if (one[0].app_label, one[0].name) in steps])


def bring_up_to_date() -> None:
    try:
        with _one_at_a_time():
            if not is_up_to_date():
                call_command("migrate", verbosity=0, skip_checks=True)
            call_command("createcachetable", verbosity=0)
    except DatabaseError as error:
        raise Refused(f"The database cannot be used: {str(error).strip()}") from None
    reevaluate_after_upgrade()


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if connection.vendor != "postgresql":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_LOCK])
