"""The serial numbers that a trial's runs show."""

import uuid

from pydantic import TypeAdapter

from acceptance.trials.models import CachedInventory, Evaluation, Trial
from acceptance.trials.verdicts.evaluation import summaries_of
from evidence.serials.inventory import Inventory, take_inventory

_INVENTORY = TypeAdapter(Inventory)


def inventory_of(evaluation: Evaluation) -> Inventory:
    """The latest is kept, since it takes every run to make one."""
    kept = CachedInventory.objects.filter(trial=evaluation.trial_id, revision=evaluation.revision)
    if text := kept.values_list("inventory", flat=True).first():
        return _INVENTORY.validate_json(text)
    runs = summaries_of(evaluation).values()
    return take_inventory(evaluation.plan_version.plan, runs, evaluation.result)


def keep_inventory(trial_id: uuid.UUID) -> None:
    if (evaluation := Trial.objects.get(id=trial_id).evaluation) is None:
        return
    text = _INVENTORY.dump_json(inventory_of(evaluation), exclude_defaults=True).decode()
    CachedInventory.objects.bulk_create(
        [CachedInventory(trial_id=trial_id, revision=evaluation.revision, inventory=text)],
        update_conflicts=True,
        unique_fields=["trial"],
        update_fields=["revision", "inventory"],
    )
