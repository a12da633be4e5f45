"""Answers `condor_userprio -duration` and `-cancel...lease`."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from classads.errors import InputError
from negotiator.model.leases import cancelled, leased
from negotiator.model.memory import Account, LeasedField
from negotiator.pools.accounting import SETTING_ATTRIBUTES
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.store.memory import Edit

LEASE_COMMANDS = {
    Command.MANAGE_PRIORITY_FACTOR: LeasedField.FACTOR,
    Command.MANAGE_CEILING: LeasedField.CEILING,
    Command.MANAGE_FLOOR: LeasedField.FLOOR,
}
_LEAST = {LeasedField.FACTOR: 1, LeasedField.CEILING: -1, LeasedField.FLOOR: 0}


def manage_lease(
    setting: LeasedField,
    accounts: Callable[[], Mapping[str, Account]],
    store: Callable[[Edit], None],
    channel: Channel,
) -> None:
    request, now = channel.receive().ad().fields(), int(time.time())
    name, new, problem = request.get("submitter", ""), Account(updated_at=now), ""

    def edit(current: Mapping[str, Account]) -> Mapping[str, Account]:
        with suppress(InputError):  # a cycle that was running has ended the lease already
            return {**current, name: _changed(current.get(name, new), setting, request, now)}
        return current

    try:
        _changed(accounts().get(name, new), setting, request, now)
    except InputError as error:
        problem = error.cause
    else:
        store(edit)
    channel.send(channel.message().ad({"Success": not problem, "ErrorString": problem}))


def _changed(account: Account, setting: LeasedField, request: Mapping[str, str], now: int) -> Account:
    action, attribute, least = request.get("action", "").lower(), SETTING_ATTRIBUTES[setting], _LEAST[setting]
    if not request.get("submitter") or action not in ("set", "cancel"):
        raise InputError("the request needs a Submitter, and an Action that is set or cancel")
    if action == "cancel":
        return cancelled(account, setting)
    try:
        value, seconds = float(request[attribute.lower()]), int(request["duration"])
    except (KeyError, ValueError):
        raise InputError(f"the request needs numbers for {attribute} and Duration") from None
    if not least <= value < math.inf:
        raise InputError(f"the {setting} must be at least {least}")
    return leased(account, setting, value, seconds, now)
