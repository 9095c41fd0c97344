from django.db import migrations, models

from acceptance.common.database import append_only


class Migration(migrations.Migration):
    dependencies = [("trials", "0009_inventory")]
    operations = [
        migrations.RemoveConstraint(model_name="evaluation", name="one_evaluation"),
        migrations.AddField(
            model_name="evaluation",
            name="tranche",
            field=models.CharField(blank=True, default="", max_length=200),
        ),
        migrations.AddConstraint(
            model_name="evaluation",
            constraint=models.UniqueConstraint(
                fields=("trial", "revision", "tranche"), name="one_evaluation"
            ),
        ),
        append_only("trials_evaluation"),
    ]
