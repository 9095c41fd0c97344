import uuid
from typing import Any

from django.conf import settings
from django.db import migrations, models


def forget_studying(apps: Any, schema_editor: Any) -> None:
    apps.get_model("jobs", "Job").objects.filter(name="study_long_runs").delete()


def _id() -> tuple[str, Any]:
    options: dict[str, Any] = {"auto_created": True, "serialize": False, "verbose_name": "ID"}
    return "id", models.BigAutoField(primary_key=True, **options)


def _part_of(model: str, related_name: str = "+", **options: Any) -> Any:
    return models.ForeignKey(model, models.CASCADE, related_name=related_name, **options)


def _unique(name: str, *fields: str) -> dict[str, Any]:
    return {"constraints": [models.UniqueConstraint(fields=fields, name=name)]}


class Migration(migrations.Migration):
    """Studies are made again from the raw files when they are next needed."""

    dependencies = [
        ("trials", "0013_workload"),
        ("jobs", "0003_reading_lanes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]
    operations = [
        migrations.DeleteModel(name="CachedStudy"),
        migrations.CreateModel(
            name="CachedStudy",
            fields=[
                _id(),
                ("trial", _part_of("trials.trial", db_index=False)),
                ("key", models.CharField(max_length=64)),
                ("run", models.CharField(max_length=200)),
                ("node", models.TextField(blank=True)),
                ("cards", models.TextField(blank=True)),
                ("study", models.BinaryField()),
            ],
            options=_unique("one_study", "trial", "key", "node"),
        ),
        migrations.CreateModel(
            name="CachedTile",
            fields=[
                _id(),
                ("study", _part_of("trials.cachedstudy", db_index=False)),
                ("level", models.PositiveSmallIntegerField()),
                ("place", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
            ],
            options=_unique("one_tile", "study", "level", "place"),
        ),
        migrations.CreateModel(
            name="WantedRun",
            fields=[
                _id(),
                ("trial", _part_of("trials.trial", "wanted_runs")),
                ("key", models.CharField(max_length=64)),
                ("of_baseline", models.BooleanField(default=False)),
                ("plan_version", _part_of("trials.planversion")),
                ("run", models.CharField(max_length=200)),
                ("manifest", models.CharField(max_length=64)),
                ("entries", models.JSONField()),
                ("error", models.TextField(blank=True)),
            ],
            options=_unique("one_wanted_run", "trial", "key", "of_baseline"),
        ),
        migrations.CreateModel(
            name="DryRun",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("draft", _part_of("trials.draft", "dry_runs")),
                ("user", _part_of(settings.AUTH_USER_MODEL)),
                ("stage", models.TextField()),
                ("samples", models.JSONField()),
                ("margin", models.TextField(blank=True)),
                ("answer", models.TextField(blank=True)),
            ],
        ),
        migrations.RunPython(forget_studying, migrations.RunPython.noop),
    ]
