"""Lists and searches one chain, for pages and the API alike."""

import uuid
from typing import Any

import django_filters
from django.db.models import QuerySet
from django.http import HttpRequest

from acceptance.audit import services
from acceptance.audit.models import Event
from acceptance.common.views import page_of


class EventFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(
        label="Search",
        method="containing",
        max_length=200,
        help_text="Words, or part of a name or hash",
    )
    action = django_filters.CharFilter(label="Action", lookup_expr="startswith", max_length=60)
    party = django_filters.ChoiceFilter(
        label="Party",
        empty_label="Any",
        choices=[("customer", "Customer"), ("supplier", "Supplier")],
    )

    def containing(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        for word in text.casefold().split():
            events = events.filter(detail__search__contains=word)
        return events


def events_of(chain_id: uuid.UUID) -> QuerySet[Event]:
    return Event.objects.filter(chain_id=chain_id).select_related("detail").order_by("-sequence")


def trail_context(request: HttpRequest, chain_id: uuid.UUID) -> dict[str, Any]:
    """What `audit/trail.html` shows."""
    search = EventFilter(request.GET, events_of(chain_id))
    checked = "verify" in request.GET
    return {
        "search": search.form,
        "actions": events_of(chain_id)
        .order_by("action")
        .values_list("action", flat=True)
        .distinct(),
        "page": page_of(request, search.qs if search.is_valid() else [], 50),
        "chain": services.chain_of(chain_id),
        "checked": checked,
        "fault": services.first_break(chain_id) if checked else None,
    }
