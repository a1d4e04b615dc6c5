"""Errors that the command line shows as one message, with no traceback."""


class MonitorError(Exception):
    """The work failed. The message says what, where, and what to do."""

    exit_status = 1


class InputError(MonitorError, ValueError):
    """The usage, config or input is wrong."""

    exit_status = 2
