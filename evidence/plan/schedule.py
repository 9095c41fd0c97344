"""Stages that are run again and again, once the system is accepted."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evidence.documents.model import AnySpelling, Document, Misplaced, Name, OneOrMore
from evidence.plan.fields import Duration

_SHORTEST, _LONGEST = timedelta(hours=1), timedelta(days=732)


class Schedule(Document):
    id: Name
    stage: Annotated[OneOrMore[Name], Field(min_length=1)]
    every: Duration | None = None
    #: A round opens with each change to the system, and is due `within` this time.
    after: Annotated[Literal["change"], AnySpelling] | None = None
    within: Duration | None = None

    @property
    def length(self) -> timedelta:
        """Of one round."""
        given = self.every or self.within
        assert given
        return timedelta(seconds=min(float(given.amount), 1e9))

    @property
    def words(self) -> str:
        return f"every {self.every}" if self.every else f"within {self.within} of a change"

    @model_validator(mode="after")
    def _timed(self) -> Self:
        if bool(self.every) == bool(self.after) or bool(self.after) != bool(self.within):
            raise ValueError("give either `every`, or `after: change` with `within`.")
        if not _SHORTEST <= self.length <= _LONGEST:
            key = "every" if self.every else "within"
            raise Misplaced(f"`{key}` must lie between 1 h and 732 d.", key)
        return self
