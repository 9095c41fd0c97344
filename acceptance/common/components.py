"""Template tags for markup that many pages repeat. `docs/contributing.md` lists them."""

import html
from collections.abc import Sequence
from typing import Any

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from evidence.hosts import name_some

register = template.Library()

#: Each tone has one shape, so that no status rests on colour.
SYMBOLS = {
    "pass": "✓",
    "fail": "✕",
    "insufficient": "?",
    "warn": "!",
    "awaited": "○",
    "neutral": "",
}

#: What every page shares, in order. A page's own rules are in a sheet of its own.
STYLESHEETS = [
    f"style/{name}.css"
    for name in ("colours", "page", "navigation", "status", "tables", "forms", "evidence", "print")
]


@register.simple_tag
def stylesheets() -> str:
    addresses = ([static(name)] for name in STYLESHEETS)
    return format_html_join("", '<link rel="stylesheet" href="{}">', addresses)


def _shape(symbol: str) -> str:
    return format_html('<span aria-hidden="true">{}</span> ', symbol) if symbol else ""


@register.simple_tag
def status(tone: str, words: str, symbol: str | None = None) -> str:
    """A word, a shape and a colour."""
    shape = _shape(SYMBOLS[tone] if symbol is None else symbol)
    return format_html('<span class="status {}">{}{}</span>', tone, shape, words)


@register.simple_block_tag
def notice(content: str, tone: str, announce: bool = False) -> str:
    """A screen reader reads it out unasked if it is to `announce` something."""
    role = format_html(' role="{}"', "status") if announce else ""
    shape = _shape(SYMBOLS[tone])
    return format_html('<div class="notice {}"{}>{}<div>{}</div></div>', tone, role, shape, content)


@register.simple_block_tag
def blank_slate(content: str, title: str) -> str:
    """Stands in for a table or list with no rows. Its content says how rows come about."""
    return format_html('<div class="empty"><strong>{}</strong>{}</div>', title, content)


@register.simple_tag
def link_button(words: str, route: str, *arguments: Any, look: str = "secondary") -> str:
    address = reverse(route, args=arguments)
    return format_html('<a class="button {}" href="{}">{}</a>', look, address, words)


@register.simple_tag(takes_context=True)
def post_button(
    context: template.Context, words: str, route: str, *arguments: Any, look: str = "secondary"
) -> str:
    """A form that is one button."""
    return format_html(
        '<form class="one-button" method="post" action="{}">{}'
        '<button class="{}">{}</button></form>',
        reverse(route, args=arguments),
        CsrfTokenNode().render(context),
        look,
        words,
    )


@register.filter
def at_line(path: str, line: int | None) -> str:
    return f"{path}, line {line}" if line else path


@register.simple_tag
@register.filter
def node_links(names: str | Sequence[str], trial: Any, most: int = 8) -> str:
    """The first few nodes by name, each a link to its page if it has one."""
    names = [names] if isinstance(names, str) else list(names)
    links = [escape(name) for name in names]
    for place, name in enumerate(names[:most]):
        if node := trial.node_named(name):
            address = reverse("node", args=[trial.id, node])
            links[place] = format_html('<a href="{}">{}</a>', address, name)
    return SafeString(name_some(links, most))


@register.filter
def options(names: Sequence[str], chosen: object = None) -> str:
    """For a list of servers. A template would take a tenth of a second for a thousand."""
    tags = []
    for name in names:
        text, selected = html.escape(name), " selected" if name == chosen else ""
        tags.append(f'<option value="{text}"{selected}>{text}</option>')
    return SafeString("".join(tags))
