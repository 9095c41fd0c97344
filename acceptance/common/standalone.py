"""Pages that are one file, and need no portal."""

from typing import Any

import django
from django.conf import settings
from django.template import Context, Engine

from acceptance.environment import ASSETS


def render_alone(template: str, context: dict[str, Any]) -> str:
    """The template is also given the `stylesheet`, to hold it inline."""
    if not settings.configured:
        settings.configure(USE_I18N=False)
        django.setup()
    engine = Engine([str(ASSETS / "templates")], builtins=["acceptance.common.tags"])
    stylesheet = (ASSETS / "static" / "rackproof.css").read_text()
    return engine.get_template(template).render(Context({**context, "stylesheet": stylesheet}))
