"""Pages that are one file, and need no portal."""

from typing import Any

import django
from django.conf import settings
from django.template import Context, Engine

from acceptance.common.components import STYLESHEETS
from acceptance.environment import ASSETS


def render_alone(template: str, context: dict[str, Any]) -> str:
    """The template is also given the `stylesheet`, to hold it inline."""
    if not settings.configured:
        settings.configure(USE_I18N=False)
        django.setup()
    builtins = ["acceptance.common.tags", "acceptance.common.components"]
    engine = Engine([str(ASSETS / "templates")], builtins=builtins)
    stylesheet = "".join((ASSETS / "static" / name).read_text("utf-8") for name in STYLESHEETS)
    return engine.get_template(template).render(Context({**context, "stylesheet": stylesheet}))
