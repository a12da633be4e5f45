"""What a preflight reports."""

from enum import StrEnum

from attrs import frozen


class Risk(StrEnum):
    OK = "ok"
    WARNING = "warning"  # the switch works, but something is worse than it need be
    UNSAFE = "unsafe"  # jobs would not start, or would run differently, or accounts would be lost


@frozen
class PreflightFinding:
    level: Risk
    subject: str
    message: str
    fix: str | None = None
