"""Errors in what a user supplied. Failing hardware is a result, never one of these."""


class EvidenceError(Exception):
    """Input that cannot be used. The message names the place and the cause."""


class UnreadableOutput(EvidenceError):
    """A file that is damaged, ambiguous or past a limit."""

    #: The formats that it was recognised as. None if it may be anything.
    formats: frozenset[str] | None = None


class UnknownFormat(UnreadableOutput):
    """A file that no reader recognises. In a run it is kept as an attachment."""


class UnreadableArchive(EvidenceError):
    """A file that is no archive of a trial, or one from a later version."""


class BrokenProof(EvidenceError):
    """A seal or a signature that does not hold."""


class ProcessLost(EvidenceError):
    """A process that read part of the input was killed, so nothing can be said of the whole."""


class InvalidDocument(EvidenceError):
    """A plan, a run's description or a record that cannot be used."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems
