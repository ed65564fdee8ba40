"""The errors that reach a user as a message, with no traceback."""


class QiqcError(ValueError):
    """A fault in the user's input or options. The message names the cause and the remedy."""


class WorkerLost(RuntimeError):
    """The process or machine that was training a member died."""
