"""Settings that would make gangs faster or safer. Nothing needs them."""

from collections.abc import Iterator

from negotiator.pools.htcondor.settings import PoolSettings

_PROMPT_SECONDS = 5
_SCHEDD_INTERVAL = 30


def hints(site: PoolSettings) -> Iterator[str]:
    """Judged by our own configuration, which is all that we can see of the other machines'."""
    policy = site.policy

    def setting(name: str, subsystem: str) -> str:
        return (policy.lookup(name, subsystem) or "").strip().lower()

    if setting("CONSUMPTION_POLICY", "STARTD") != "true":
        yield (
            "CONSUMPTION_POLICY = true on execution points would start members that share a partitionable "
            "slot a second sooner, and together even where we cannot reach the startd"
        )
    if setting("CLAIM_WORKLIFE", "STARTD") != "0" and not site.knobs.negotiator_fence_all:
        yield (
            "NEGOTIATOR_FENCE_ALL = true here, or CLAIM_WORKLIFE = 0 on execution points, would keep a "
            "schedd from starting a lone member on an older claim"
        )
    interval = setting("SCHEDD_INTERVAL", "SCHEDD")
    if not (interval.isdecimal() and float(interval) <= _SCHEDD_INTERVAL):
        yield (
            f"SCHEDD_INTERVAL = {_SCHEDD_INTERVAL} on access points would keep a new submitter from waiting "
            "minutes to be seen"
        )
    if policy.negotiator_cycle_delay > _PROMPT_SECONDS:
        yield f"NEGOTIATOR_CYCLE_DELAY = {_PROMPT_SECONDS} would place and repair gangs sooner"
