"""The errors that reach a user as a message, with no traceback."""


class QiqcError(ValueError):
    """A fault in the user's input or options. The message names the cause and the remedy."""


class Interrupted(RuntimeError):
    """Something outside the user's input stopped the work. Running the command again takes it up."""


class WorkerLost(Interrupted):
    """The process or machine that was training a member died. Another may take its place."""
