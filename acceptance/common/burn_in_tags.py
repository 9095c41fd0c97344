"""Template filters for a burn-in's timelines."""

import math
from typing import Any

from django import template
from django.utils.safestring import mark_safe

from acceptance.common.tags import raw_line_url
from evidence.judging.burn_in.results import Downtime, WindowResult
from evidence.judging.evaluation import Located
from evidence.units import elapsed
from evidence.views import burn_in

register = template.Library()


@register.filter
def lasting(seconds: int) -> str:
    """From an hour on, in whole minutes."""
    return elapsed(seconds - seconds % 60 if seconds >= 3600 else seconds)


@register.filter
def percent_down(percent: float) -> str:
    """Rounded down, so that only a node that was never down shows 100 %."""
    return f"{math.floor(round(percent * 100, 6)) / 100:g} %"


@register.filter
def burn_in_line(window: WindowResult) -> str:
    return mark_safe(burn_in.timeline(window))


@register.filter
def burn_in_key(kind: str) -> str:
    return mark_safe(burn_in.key(kind))


@register.filter
def downtime_url(downtime: Downtime, trial: Any) -> str:
    line = vars(downtime.source) if downtime.source else {}
    return raw_line_url(Located(run=downtime.run, **line), trial)
