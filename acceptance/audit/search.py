"""Lists and searches chains, for pages and the API alike."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

import django_filters
from django.apps import apps
from django.conf import settings
from django.db.models import OuterRef, Q, QuerySet, Subquery, UUIDField, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone

from acceptance.audit import checking, services, topics
from acceptance.audit.export import EXPORTS, exported
from acceptance.audit.models import Detail, Event, Identifiers, Mention
from acceptance.audit.trigrams import may_hold
from acceptance.common import zones
from acceptance.jobs import services as jobs

PAGE = 50
#: Of a longer word, such as a hash, this much is looked up in the index. That is rare enough.
_PROBE = 12
#: A shorter word is part of too many UUIDs by chance.
_SHORTEST_IDENTIFIER = 6
#: A word that fits more, such as the first digits of every serial, is searched as plain text.
_MOST_TOPICS = 4000


class EventFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(
        label="Words, or part of a serial number, UUID or fingerprint",
        method="containing",
        max_length=200,
    )
    actor = django_filters.CharFilter(label="Person", method="by_person", max_length=200)
    party = django_filters.ChoiceFilter(
        label="Party",
        empty_label="Any",
        choices=[("customer", "Customer"), ("supplier", "Supplier")],
    )
    action = django_filters.CharFilter(label="Action", method="of_action", max_length=60)
    node = django_filters.CharFilter(label="Node", method="on_node", max_length=200)
    since = django_filters.IsoDateTimeFilter("at", "gte", label="From (UTC)")
    before = django_filters.IsoDateTimeFilter("at", "lt", label="Before (UTC)")

    def containing(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        """A UUID or serial number also finds the events of the runs and findings that it is in."""
        words = dict.fromkeys(text.casefold().split())
        for word in words:
            if of_card := _events_of_card(word):
                events = events.filter(id__in=of_card)
                continue
            if word == max(words, key=len):
                events = events.filter(may_hold(word, "id"))
            events = events.filter(_holding("detail__search", word))
        return events

    def by_person(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        """By part of a name, an e-mail address or an id."""
        try:
            return events.filter(actor=uuid.UUID(text))
        except ValueError:
            # Folded here, since SQLite folds only ASCII and PostgreSQL only what its locale knows.
            people, part = apps.get_model(settings.AUTH_USER_MODEL).objects, text.casefold()
            fitting = [
                person
                for person, own, email in people.values_list("id", "name", "email")
                if part in own.casefold() or part == email.casefold()
            ]
            return events.filter(actor__in=fitting)

    def of_action(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        """`run.closed`, or `run` for all of that kind."""
        if "." in text.rstrip("."):
            return events.filter(action=text)
        return events.filter(action__startswith=f"{text.rstrip('.')}.")

    def on_node(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        return events.filter(mentions__name=topics.key(text))


def _events_of_card(word: str) -> set[int]:
    """Those that name it or are on its topics. Empty if the word is no UUID or serial number.

    It takes several queries, since for a join PostgreSQL would read every event.
    """
    if len(word.removeprefix("gpu-")) < _SHORTEST_IDENTIFIER:
        return set()
    holding = _holding("search", word)
    places = set(Identifiers.objects.filter(holding).values_list("chain", "topic"))
    if not 0 < len(places) <= _MOST_TOPICS:
        return set()
    mentions = Mention.objects.filter(name__in={topic for _, topic in places})
    chains = Subquery(Event.objects.filter(id=OuterRef("event")).values("chain"), UUIDField())
    rows = mentions.annotate(chain=chains).values_list("event", "chain", "name")
    naming = Detail.objects.filter(holding, may_hold(word, "event")).values_list("event", flat=True)
    return {*naming, *(event for event, chain, name in rows if (chain, name) in places)}


def _holding(column: str, word: str) -> Q:
    probe = word.removeprefix("gpu-")[:_PROBE] if len(word) > _PROBE else word
    holding = Q(**{f"{column}__contains": probe})
    return holding if probe == word else holding & Q(GreaterThan(StrIndex(column, Value(word)), 0))


def events_of(chains: Sequence[uuid.UUID]) -> QuerySet[Event]:
    events = Event.objects.filter(chain_id__in=chains).select_related("detail")
    return events.defer("detail__search").order_by("-id")


def ordering(query: Mapping[str, Any]) -> tuple[str, ...]:
    """By time when one is asked for, or the database would walk back from today to reach it."""
    return ("-at", "-id") if query.get("before") or query.get("since") else ("-id",)


def trail_page(
    request: HttpRequest, chains: Sequence[uuid.UUID], show: Callable[..., HttpResponse]
) -> HttpResponseBase:
    """Calls `show` with what `audit/trail.html` needs, unless an export is asked for."""
    if "verify" in request.GET and len(chains) == 1:
        checking.ask_for_a_check(chains[0])
        return redirect(f"{request.path}?checked=1")
    search = EventFilter(request.GET, events_of(chains))
    for name, label in (("since", "From"), ("before", "Before")):
        field = search.form.fields[name]
        field.label = f"{label} ({zones.in_words()})"
        field.widget.attrs["placeholder"] = f"{datetime.now(zones.current()):%Y-%m-%d}"
    search.form.fields["action"].widget.attrs["placeholder"] = "such as run"
    with timezone.override(zones.current()):
        search.form.full_clean()
    found = search.qs if search.is_valid() else Event.objects.none()
    if (kind := request.GET.get("export")) in EXPORTS and search.is_valid():
        return exported(found, kind)
    older_than = request.GET.get("older_than", "")
    order = ordering(request.GET)
    if older_than.isdecimal() and (last := found.filter(id=int(older_than[:18])).first()):
        older = Q(id__lt=last.id)
        if "-at" in order:
            older = Q(at__lte=last.at) & (Q(at__lt=last.at) | older)
        found = found.filter(older)
    events = list(found.order_by(*order)[: PAGE + 1])
    context: dict[str, Any] = {
        "search": search.form,
        "events": events[:PAGE],
        "older_than": events[PAGE - 1].id if len(events) > PAGE else None,
    }
    if len(chains) != 1:
        return show(**context)
    if "checked" in request.GET and jobs.is_owed(checking.JOB, chains[0]):
        context |= {"is_checking": True, "progress": jobs.progress_of(checking.JOB, chains[0])}
    return show(**context, chain=services.chain_of(chains[0]))
