class Refused(Exception):
    """A request that cannot be carried out. The message says why and what to do next."""


class TooLarge(Refused):
    """An upload past the limit."""
