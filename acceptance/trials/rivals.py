"""Where a plan's text names a supplier whose offer is set beside this trial's."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from django.db.models import QuerySet

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Invitation, Membership
from acceptance.trials.models import Party, Side, Trial

_LEGAL_FORM = re.compile(
    r"[\s,]+(ltd|limited|inc|llc|llp|plc|corp(oration)?|co|gmbh|ag|s\.?a|sas|b\.?v|oy|ab)\.?$"
    r"|^(ооо|тоо|ао|пао)\s+",
    re.IGNORECASE,
)
_TRADE = re.compile(
    r"(\s+(cloud|compute|computing|services|systems|technologies|labs|hosting|group|ai))+$",
    re.IGNORECASE,
)


class Text(NamedTuple):
    #: As `requirements › T-1 › source_note`.
    place: str
    words: str

    @property
    def key(self) -> str:
        return self.place.rpartition(" › ")[2]


class Mention(NamedTuple):
    place: str
    name: str

    def __str__(self) -> str:
        return f"“{self.name}” stands in {self.place}."


def texts_in(value: Any, place: tuple[str, ...] = ()) -> Iterator[Text]:
    """Every value of a plan's document, with the way to it."""
    if isinstance(value, Mapping) and value:
        for key, inner in value.items():
            yield from texts_in(inner, (*place, str(key)))
    elif isinstance(value, list):
        for number, inner in enumerate(value, 1):
            name = [str(inner.get("id") or number)] if isinstance(inner, Mapping) else []
            yield from texts_in(inner, (*place, *name))
    else:
        yield Text(" › ".join(place), str(value or ""))


def mentions(actor: Actor, trial: Trial, texts: Iterable[Text]) -> list[Mention]:
    """Nothing for a supplier, who could otherwise ask who the others are."""
    if actor.party != Side.CUSTOMER or trial.alone_with:
        return []
    suppliers = Party.objects.filter(side=Side.SUPPLIER)
    compared = suppliers.filter(trial__offer__comparison__offers__trial=trial)
    if not compared.exists():
        return []
    unknown = _names(compared) - _names(suppliers.filter(trial=trial)) - _own_domains(actor)
    # What an earlier version says, this supplier has already read.
    shown = "\n".join(trial.plan_versions.values_list("source", flat=True))
    patterns = [pattern for pattern in sorted(unknown) if not re.search(pattern, shown)]
    found: dict[str, Mention] = {}
    for text in texts:
        for pattern in patterns:
            if match := re.search(pattern, f"{text.words}\n{text.place}"):
                found.setdefault(text.place, Mention(text.place, match[0]))
    return list(found.values())


def _names(suppliers: QuerySet[Party]) -> set[str]:
    """A pattern for each way of naming them."""
    people = Membership.objects.filter(organisation__in=suppliers.values("organisation"))
    invited = Invitation.objects.filter(scope__in=suppliers.values("trial"))
    patterns = _domains(people.values_list("user__email", flat=True))
    patterns |= _domains(invited.values_list("email", flat=True))
    for party in suppliers:
        if party.organisation or party.trial.alone_with:
            name = _LEGAL_FORM.sub("", str(party))
            # Without its trade it may be an ordinary word, so its capitals must be there too.
            patterns |= {f"(?i){_spellings(name)}", _spellings(_TRADE.sub("", name))}
    return patterns


def _own_domains(actor: Actor) -> set[str]:
    return _domains(actor.organisation.memberships.values_list("user__email", flat=True))


def _domains(emails: Iterable[str]) -> set[str]:
    return {f"(?i){_spellings(email.rpartition('@')[2])}" for email in emails}


def _spellings(name: str) -> str:
    """Fits AlphaCloud, Alpha Cloud and alpha-cloud, but no part of a longer word."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) or [re.escape(name)]
    return r"(?<![^\W\d_])" + r"[\W_]{0,3}".join(words) + r"(?![^\W\d_])"
