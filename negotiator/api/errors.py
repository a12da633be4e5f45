"""The errors of a call to the daemon. Bad input raises `InputError` instead."""


class DaemonError(Exception):
    """The daemon refused a request, failed at it, or could not be reached. The text says which."""


class NotRunning(DaemonError):
    """No daemon listens in the state directory."""
