"""Opens the pool that the daemon's options name. Only this file knows the kinds of pool."""

from collections.abc import Mapping
from functools import partial

from attrs import evolve, frozen

from negotiator.model.memory import Account
from negotiator.pools.protocol import Pool, PoolHost
from negotiator.store.stores import Stores
from policies.policy import Policy


@frozen
class PoolChoice:
    """Which pool to serve. With no `collectors` it is the embedded pool."""

    collectors: str | None = None
    shadow: bool = False
    own_slots: bool = True  # whether the embedded pool runs jobs on this machine


def open_pool(choice: PoolChoice, policy: Policy, host: PoolHost, stores: Stores) -> Pool:
    """Each kind of pool is imported only when it is chosen, which keeps the daemon's start short."""
    if choice.collectors and choice.shadow:
        from negotiator.pools.htcondor.shadow.pool import ShadowPool

        return ShadowPool(choice.collectors, policy, host, stores)
    if choice.collectors:
        from negotiator.pools.htcondor.pool import HTCondorPool

        return HTCondorPool(choice.collectors, policy, host, stores)
    from negotiator.pools.embedded.pool import EmbeddedPool

    if choice.own_slots:
        stores.state_writer.record(partial(stores.memory.edit_accounts, _holding_nothing))
    return EmbeddedPool(
        policy,
        stores.database,
        stores.state_writer,
        stores.events,
        host.reschedule,
        own_slots=choice.own_slots,
    )


def _holding_nothing(accounts: Mapping[str, Account]) -> Mapping[str, Account]:
    """This machine's jobs ended with the last daemon, so nobody is charged for the time since."""
    return {name: evolve(account, usage=0.0, slots=0) for name, account in accounts.items()}
