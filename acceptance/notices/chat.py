"""A notice as Slack and Teams show it.

Its words go only into elements that neither service parses, so that nothing a user typed can
become a mention, a link or formatting.
"""

import html
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.utils.text import Truncator

from acceptance.notices.models import Webhook

#: Teams takes 28 kB.
_MOST_CHARACTERS, _MOST_LINES = 3000, 40
_OPEN = "Open in Rackproof"
_HOSTS = {
    Webhook.Format.SLACK: (".hooks.slack.com", ".hooks.slack-gov.com"),
    Webhook.Format.TEAMS: (".webhook.office.com", ".logic.azure.com", ".api.powerplatform.com"),
}


def format_for(url: str) -> Webhook.Format:
    host = f".{urlsplit(url).hostname}"
    return next((own for own, ends in _HOSTS.items() if host.endswith(ends)), Webhook.Format.JSON)


def for_slack(message: Mapping[str, Any]) -> dict[str, Any]:
    elements = [{"type": "text", "text": message["subject"], "style": {"bold": True}}]
    if lines := _lines(message):
        elements.append({"type": "text", "text": "\n" + "\n".join(lines)})
    if link := _link(message):
        elements += [{"type": "text", "text": "\n"}, {"type": "link", "url": link, "text": _OPEN}]
    section = {"type": "rich_text_section", "elements": elements}
    return {
        # Shown only in a phone's or desktop's alert.
        "text": html.escape(message["subject"], quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [{"type": "rich_text", "elements": [section]}],
    }


def for_teams(message: Mapping[str, Any]) -> dict[str, Any]:
    runs = [{"type": "TextRun", "text": message["subject"], "weight": "bolder"}]
    runs += [{"type": "TextRun", "text": line} for line in _lines(message) if line]
    link = _link(message)
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [run]} for run in runs],
        "actions": [{"type": "Action.OpenUrl", "title": _OPEN, "url": link}] if link else [],
    }
    kind = "application/vnd.microsoft.card.adaptive"
    attachment = {"contentType": kind, "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _lines(message: Mapping[str, Any]) -> list[str]:
    lines = Truncator(message["body"]).chars(_MOST_CHARACTERS).splitlines()
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "…"]


def _link(message: Mapping[str, Any]) -> str:
    """A portal that does not know its own address has only a path, which both would refuse."""
    return message["url"] if message["url"].startswith("http") else ""
