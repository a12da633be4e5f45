"""An HTCondor negotiator: `negotiate(Snapshot(slots, jobs, now), policy)`, or a `Client` of the daemon."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from negotiator.api.client import Client
    from negotiator.api.errors import DaemonError
    from negotiator.cycle.negotiation import negotiate
    from negotiator.model.snapshot import Snapshot

__all__ = ["Client", "DaemonError", "Snapshot", "negotiate"]

# Imported on first use, so that a query loads neither numpy nor lark.
_HOMES = {
    "Client": "api.client",
    "DaemonError": "api.errors",
    "Snapshot": "model.snapshot",
    "negotiate": "cycle.negotiation",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
