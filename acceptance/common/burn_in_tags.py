"""Template filters for a burn-in's timelines."""

import re
from typing import Any

from django import template
from django.utils.safestring import mark_safe

from acceptance.common.tags import raw_line_url
from evidence.judging.burn_in.causes import shows_a_fault
from evidence.judging.burn_in.results import Downtime, WindowResult
from evidence.judging.evaluation import Located
from evidence.units import elapsed
from evidence.views import burn_in

register = template.Library()
register.filter(shows_a_fault)


@register.filter
def lasting(seconds: float) -> str:
    """In a narrow column, no unit wraps away from its number."""
    return re.sub(r"(?<=\d) ", "\N{NO-BREAK SPACE}", elapsed(seconds))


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
