"""Errors and warnings whose messages are written for the user."""


class ChurimError(Exception):
    """A failure that the message explains in full; the command line prints it without a traceback."""


class InputError(ChurimError, ValueError):
    """An argument, record or file that cannot be understood."""


class ModelError(ChurimError):
    """A model that cannot be found or run, or that returned nonsense."""


class StoreError(ChurimError):
    """An index that cannot be opened or changed."""


class ChurimWarning(UserWarning):
    """The work goes on, but its result is probably not what the user wants."""
