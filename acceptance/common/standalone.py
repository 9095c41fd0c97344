"""Pages that are one file, and need no portal."""

import re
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
    builtins = ["acceptance.common.tags", "acceptance.common.components"]
    engine = Engine([str(ASSETS / "templates")], builtins=builtins)
    stylesheet = _with_imports("rackproof.css")
    return engine.get_template(template).render(Context({**context, "stylesheet": stylesheet}))


def _with_imports(name: str) -> str:
    sheet = (ASSETS / "static" / name).read_text("utf-8")
    return re.sub(r'@import "(.+)";', lambda imported: _with_imports(imported[1]), sheet)
