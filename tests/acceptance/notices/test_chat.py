"""What a webhook of each kind is sent. Only the test's own server is ever called."""

import json
from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse

from acceptance.jobs import services as jobs
from acceptance.notices import chat
from acceptance.notices.models import Webhook
from acceptance.trials.services.comments import comment
from tests.acceptance.parties import Parties, browser_of, organisation

TYPED = "<!channel> <https://example.com|Sign> [Sign](https://example.com) <at>All</at> & *so*"


@pytest.fixture
def sent(db, endpoint, settings):
    """The message that a comment causes, and the address of its page."""
    settings.WEBHOOK_NETWORKS, settings.PUBLIC_URL = ["127.0.0.1/32"], "https://portal.example.org"
    parties = Parties(title="<!here> Delivery")

    def sent(format):
        url = reverse("notices", args=[parties.supplier.organisation.id])
        page = browser_of(parties.supplier).post(url, {"url": endpoint.url, "format": format})
        assert ("whsec_" in page.text) == (format == "")
        with parties.later():
            comment(parties.customer, "plan", TYPED)
        jobs.run_due()
        messages = [json.loads(body) for _, body in endpoint.calls]
        [message] = [one for one in messages if "webhook was added" not in str(one)]
        return message, settings.PUBLIC_URL + parties.url("plan")

    return sent


def test_slack_gets_words_that_it_does_not_parse(sent):
    message, page = sent("slack")

    assert (message["text"], message["mrkdwn"]) == ("1 new comment: &lt;!here&gt; Delivery", False)
    [block] = message["blocks"]
    *texts, link = block["elements"][0]["elements"]
    assert (block["type"], {one["type"] for one in texts}) == ("rich_text", {"text"})
    assert texts[1]["text"].endswith(TYPED)
    assert link == {"type": "link", "url": page, "text": "Open in Rackproof"}


def test_teams_gets_a_card_without_markdown(sent):
    message, page = sent("teams")

    card = message["attachments"][0]["content"]
    runs = [run for block in card["body"] for run in block["inlines"]]
    assert (message["type"], {run["type"] for run in runs}) == ("message", {"TextRun"})
    assert (runs[0]["text"], runs[-1]["text"]) == ("1 new comment: <!here> Delivery", f"> {TYPED}")
    assert [action["url"] for action in card["actions"]] == [page]


def test_a_program_gets_the_json_of_the_manual(sent):
    message, page = sent("")

    assert (list(message), message["type"]) == (["type", "timestamp", "data"], "trial.news")
    data = message["data"]
    assert (data["url"], data["failed"], data["findings"], data["comments"]) == (page, False, [], 1)


@pytest.mark.parametrize("body", ["a\n" * 5000, "𝄞" * 9000, ""])
def test_any_notice_fits_a_chat_and_a_bare_path_is_no_link(body):
    for shape in (chat.for_slack, chat.for_teams):
        message = shape({"subject": "𝄞" * 200, "body": body, "url": "/trials/"})
        text = json.dumps(message, ensure_ascii=False)

        assert len(text.encode()) < 28_000
        assert "/trials/" not in text
        assert '"text": ""' not in text


@pytest.mark.parametrize(
    ("url", "if_new", "if_upgraded"),
    [
        ("https://hooks.slack.com/services/T0/B0/x", "slack", "slack"),
        ("https://example.webhook.office.com/webhookb2/x", "teams", "teams"),
        ("https://x.environment.api.powerplatform.com:443/powerautomate/x", "teams", "json"),
        ("https://example.org/hooks.slack.com/services/", "json", "json"),
    ],
)
def test_the_address_tells_who_reads_it(db, url, if_new, if_upgraded):
    # No notice is queued, so nothing is called.
    Webhook.objects.create(organisation=organisation("buyer").organisation, url=url)
    import_module("acceptance.notices.migrations.0003_earlier_chat_webhooks").recognise(apps, None)

    assert (chat.format_for(url), Webhook.objects.get().format) == (if_new, if_upgraded)
