"""What the library raises. The text names the cause and the place, and the graph is left as it was."""


class Error(Exception):
    """The base of the library's own exceptions."""


class InvalidInput(Error, ValueError):
    """An argument that makes no sense: an index out of range, NaN, an array of the wrong shape."""


class ParseError(InvalidInput):
    """A malformed file. The text starts with its name and the line."""


class Unsupported(Error, ValueError):
    """A sound model that this method cannot take. The text says what to use instead."""


class LimitExceeded(Error):
    """Work that would pass one of the library's limits, or a budget in the options."""


class InUse(Error, RuntimeError):
    """A graph, a network or a solver is to be changed while a solver is at work on it."""
