"""The kinds of value that a plan holds. Each is written back as the text it means."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator

from evidence.documents.model import nearest
from evidence.documents.moments import Time
from evidence.hosts import MAX_HOSTS, expand_hosts
from evidence.units import Quantity, parse_quantity

STATISTICS = ("every", "min", "max", "mean", "median", "last", "sum", "count", "increase", "share")
_SYNONYMS = {"minimum": "min", "maximum": "max", "average": "mean", "avg": "mean"}


def _quantity(given: Any) -> Quantity:
    if not isinstance(given, str):
        raise ValueError("expected a number with a unit, such as `920 samples/s`.")
    return parse_quantity(given)


def _measured_in(*dimensions: str, example: str) -> AfterValidator:
    def check(quantity: Quantity) -> Quantity:
        if quantity.dimension not in dimensions or quantity.amount < 0:
            raise ValueError(f"expected something like {example}, not `{quantity}`.")
        if quantity.dimension == "steps" and quantity.amount.denominator != 1:
            raise ValueError(f"`{quantity}` is not a whole number of steps.")
        return quantity

    return AfterValidator(check)


Amount = Annotated[Quantity, PlainValidator(_quantity), PlainSerializer(str)]
Duration = Annotated[Amount, _measured_in("time", example="`35 min`")]
WarmUp = Annotated[Amount, _measured_in("time", "steps", example="`5 min` or `20 steps`")]
Percentage = Annotated[Amount, _measured_in("percent", example="`3 %`")]


def _statistic(typed: str) -> str:
    name = typed.strip().lower()
    name = _SYNONYMS.get(name, name)
    percentile = re.fullmatch(r"p(\d{1,3}(?:\.\d{1,6})?)", name)
    if name in STATISTICS or (percentile and 0 < float(percentile[1]) <= 100):
        return name
    raise ValueError(
        f"`{typed}` is not one of {', '.join(STATISTICS)}, or a percentile such as p99."
        + nearest(name, STATISTICS)
    )


Statistic = Annotated[str, AfterValidator(_statistic)]


@dataclass(frozen=True)
class Nodes:
    """Named nodes, or only how many when the hosts are not known in advance."""

    count: int
    names: tuple[str, ...]
    written: Any


def _nodes(given: Any) -> Nodes:
    if not isinstance(given, dict):
        names = expand_hosts(given)
        if len(names) == 1 and names[0].isdecimal():
            raise ValueError(f"write `{{count: {names[0]}}}` for a number of nodes, or name them.")
        return Nodes(len(names), names, given)
    count = str({key.lower(): value for key, value in given.items()}.get("count"))
    if len(given) != 1 or not re.fullmatch(r"[1-9]\d{0,5}", count) or int(count) > MAX_HOSTS:
        raise ValueError("expected node names, or a number of nodes such as `{count: 2}`.")
    return Nodes(int(count), (), {"count": int(count)})


def named_nodes(typed: str) -> Nodes:
    """From a host list. Raises ValueError."""
    if typed.strip().isdecimal():
        raise ValueError(f"name the nodes, as in `gpu-[01-{int(typed):02}]`.")
    return _nodes(typed.strip())


NodeSet = Annotated[Nodes, PlainValidator(_nodes), PlainSerializer(lambda nodes: nodes.written)]


def _in_utc_unless_zoned(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _end_of_a_bare_day(moment: datetime) -> datetime:
    bare = moment.tzinfo is None and moment.time() == time()
    return moment.replace(hour=23, minute=59, second=59) if bare else moment


Moment = Annotated[Time, AfterValidator(_in_utc_unless_zoned)]
Deadline = Annotated[Time, AfterValidator(_end_of_a_bare_day), AfterValidator(_in_utc_unless_zoned)]
LowerCase = BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given)
