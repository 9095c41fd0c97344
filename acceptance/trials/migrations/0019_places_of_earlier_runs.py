from collections import defaultdict
from typing import Any

from django.db import migrations

from acceptance.common.database import in_batches
from evidence.hosts import expand_hosts, stem_of


def place_runs(apps: Any, _: Any) -> None:
    runs = apps.get_model("trials", "Run").objects.order_by()
    node_model = apps.get_model("trials", "RunNode")
    for ids in in_batches(list(runs.values_list("id", flat=True)), 500):
        by_stage, nodes = defaultdict(list), []
        for run, trial, fields in runs.filter(id__in=ids).values_list("id", "trial", "fields"):
            by_stage[fields["stage"]].append(run)
            for name in expand_hosts(fields.get("nodes") or fields["node"]):
                nodes.append(node_model(trial_id=trial, run_id=run, name=name, stem=stem_of(name)))
        for stage, own in by_stage.items():
            runs.filter(id__in=own).update(stage=stage)
        node_model.objects.bulk_create(nodes, 1000)


class Migration(migrations.Migration):
    dependencies = [("trials", "0018_places_of_runs")]
    operations = [migrations.RunPython(place_runs)]
