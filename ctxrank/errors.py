"""Failures that a user can act on. The command line prints them without a traceback."""


class CtxrankError(Exception):
    """Something outside the user's input went wrong."""

    exit_status = 1


class InputError(CtxrankError):
    """A wrong call, setting or file."""

    exit_status = 2


class EngineError(CtxrankError):
    """The engine could not be reached, or refused a request of ours."""


class StoreError(CtxrankError):
    """Session state, the log or the models could not be read or written."""


class DatabaseError(StoreError):
    """The fault is in a database file on this machine."""
