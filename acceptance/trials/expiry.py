"""Whether the parties have been warned that a trial will be removed."""

from datetime import datetime, timedelta

from acceptance.audit.models import Event
from acceptance.common import clock
from acceptance.trials.models import Trial

WARNING = timedelta(days=30)
ANNOUNCED = "removal.announced"


def removal_announced(trial: Trial) -> datetime | None:
    """A warning ends when someone acts, and when it is so old that they may have forgotten it."""
    if not (trial.plan and trial.plan.plan.retention):
        return None
    events = Event.objects.filter(chain=trial.id).order_by("sequence")
    told = events.filter(action=ANNOUNCED, at__gte=clock.now() - 2 * WARNING).last()
    if told is None or events.filter(sequence__gt=told.sequence).exclude(actor=None).exists():
        return None
    return told.at
