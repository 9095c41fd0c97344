class Refused(Exception):
    """A request that cannot be carried out. The message says why and what to do next."""


class TooLarge(Refused):
    """An upload past the limit."""


class DamagedInTransit(Refused):
    """The bytes that arrived are not those that were sent. Sending them again may help."""


class NotYet(Refused):
    """A worker has yet to look at something. The same request will soon succeed."""


class Removed(Refused):
    """What was asked for has gone, as its plan agreed."""


class SentBefore(Refused):
    """A form came again, and what it made the first time has ended since."""

    def __init__(self) -> None:
        super().__init__("This form was sent before. To make another, send it afresh.")
