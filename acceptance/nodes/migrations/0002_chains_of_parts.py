from collections import defaultdict
from typing import Any

from django.db import migrations, models

from evidence.runs.recording import Link, breaks_in


def read_openings(apps: Any, _: Any) -> None:
    parts = apps.get_model("nodes", "Part").objects.order_by()
    trials: dict[Any, dict[Any, Link]] = defaultdict(dict)
    for part, trial, text in parts.values_list("id", "agent__trial", "opening_text").iterator():
        trials[trial][part] = Link.of(text.encode())
    for links in trials.values():
        breaks = dict(breaks_in(links.values()))
        for part, link in links.items():
            place = {"spool": link.spool.replace("\0", ""), "number": link.number}
            parts.filter(id=part).update(**place, chain_break=breaks.get(link, ""))


class Migration(migrations.Migration):
    dependencies = [("nodes", "0001_initial")]
    operations = [
        migrations.AddField(
            "part", "spool", models.CharField(default="", max_length=200), preserve_default=False
        ),
        migrations.AddField(
            "part", "number", models.PositiveIntegerField(default=0), preserve_default=False
        ),
        migrations.AddField("part", "chain_break", models.TextField(blank=True)),
        migrations.AddIndex(
            "part", models.Index(fields=["spool", "number"], name="chain_of_parts")
        ),
        migrations.AddIndex(
            "part",
            models.Index(fields=["agent"], condition=models.Q(closing_text=""), name="open_parts"),
        ),
        migrations.AddIndex(
            "part",
            models.Index(
                fields=["agent"], condition=~models.Q(chain_break=""), name="chain_breaks"
            ),
        ),
        migrations.RunPython(read_openings),
    ]
