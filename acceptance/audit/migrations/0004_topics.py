import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0003_search_index"),
    ]

    operations = [
        migrations.CreateModel(
            name="Identifiers",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.CharField(max_length=200)),
                ("search", models.TextField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="mention",
            name="audit_menti_node_11a78c_idx",
        ),
        migrations.RenameField(
            model_name="mention",
            old_name="node",
            new_name="name",
        ),
        migrations.AddIndex(
            model_name="mention",
            index=models.Index(fields=["name", "event"], name="audit_menti_name_d277e9_idx"),
        ),
        migrations.AddField(
            model_name="identifiers",
            name="chain",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="audit.chain"
            ),
        ),
        migrations.AddConstraint(
            model_name="identifiers",
            constraint=models.UniqueConstraint(fields=("chain", "topic"), name="one_topic"),
        ),
    ]
