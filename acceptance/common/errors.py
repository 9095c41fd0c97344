class Refused(Exception):
    """A request that cannot be carried out. The message says why and what to do next."""


class TooLarge(Refused):
    """An upload past the limit."""


class DamagedInTransit(Refused):
    """The bytes that arrived are not those that were sent. Sending them again may help."""


class Removed(Refused):
    """What was asked for has gone, as its plan agreed."""
