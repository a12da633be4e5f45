"""What HTCondor's tools and schedds may ask of their negotiator."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Protocol

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from classads.formats.long import LineReader
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.model.memory import BEST_PRIORITY, Account
from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.errors import PeerError, printable
from negotiator.pools.htcondor.cedar.messages import MessageReader
from negotiator.pools.htcondor.cedar.server import CommandHandler
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.service.leases import LEASE_COMMANDS, manage_lease
from negotiator.pools.htcondor.service.priority_table import limits_in_use, numbered, priority_table
from negotiator.pools.protocol import PoolHost
from negotiator.store.opening import StoreError

_log = logging.getLogger(__name__)


class Records(Protocol):
    def negotiator_ad(self) -> ClassAd: ...
    def accounting_ads(self) -> list[ClassAd]: ...
    def claimed_slots(self) -> Iterable[ClassAd]: ...


_Change = Callable[[Account], Account | None]


def _change_in(command: Command, request: MessageReader) -> _Change:
    """What a setter of condor_userprio asks for. None deletes the account."""
    match command:
        case Command.SET_PRIORITY:
            return partial(evolve, real_priority=max(BEST_PRIORITY, request.real()))
        case Command.SET_PRIORITYFACTOR:
            return partial(evolve, factor=max(1.0, request.real()))
        case Command.SET_ACCUMUSAGE:
            return partial(evolve, accumulated_usage=max(0.0, request.real()), slot_seconds=None)
        case Command.SET_BEGINTIME:
            return partial(evolve, first_used_at=request.integer())
        case Command.SET_LASTTIME:
            return partial(evolve, last_used_at=request.integer())
        case Command.SET_CEILING:
            return partial(evolve, ceiling=None if (ceiling := request.integer()) < 0 else ceiling)
        case Command.SET_FLOOR:
            return partial(evolve, floor=max(0, request.integer()))
        case Command.RESET_USAGE:
            return _usage_reset()
        case _:
            return lambda _: None


def _usage_reset() -> Callable[[Account], Account]:
    return partial(evolve, accumulated_usage=0.0, slot_seconds=None, first_used_at=int(time.time()))


_SETTERS = (
    *(command for command in Command if command.name.startswith("SET_")),
    Command.RESET_USAGE,
    Command.DELETE_USER,
)


class CommandPort:
    def __init__(
        self,
        host: PoolHost,
        records: Records,
        on_change: Callable[[], None],
        may_set_factor: Callable[[Channel, str], bool],
    ) -> None:
        self._may_set_factor = may_set_factor
        self._host = host
        self._records = records
        self._on_change = on_change

    def services(self) -> dict[int, CommandHandler]:
        records = self._records
        return {
            Command.RESCHEDULE: CommandHandler(
                Level.DAEMON, lambda _: self._host.reschedule(), (Level.ADVERTISE_SCHEDD, Level.ADMINISTRATOR)
            ),
            Command.DC_RECONFIG: CommandHandler(Level.ADMINISTRATOR, self._reconfigure),
            Command.DC_RECONFIG_FULL: CommandHandler(Level.ADMINISTRATOR, self._reconfigure),
            Command.QUERY_NEGOTIATOR_ADS: CommandHandler(
                Level.READ, partial(_query, lambda: [records.negotiator_ad()])
            ),
            Command.QUERY_ACCOUNTING_ADS: CommandHandler(Level.READ, partial(_query, records.accounting_ads)),
            Command.GET_PRIORITY: CommandHandler(Level.READ, partial(self._priorities, rolled_up=False)),
            Command.GET_PRIORITY_ROLLUP: CommandHandler(
                Level.READ, partial(self._priorities, rolled_up=True)
            ),
            Command.GET_RESLIST: CommandHandler(Level.READ, self._resources),
            **{
                command: CommandHandler(
                    Level.ADMINISTRATOR, partial(manage_lease, setting, self._host.accounts, self._edit)
                )
                for command, setting in LEASE_COMMANDS.items()
            },
            Command.RESET_ALL_USAGE: CommandHandler(Level.ADMINISTRATOR, self._reset_all),
            **{
                command: CommandHandler(Level.ADMINISTRATOR, partial(self._set, command))
                for command in _SETTERS
            },
            Command.SET_PRIORITYFACTOR: CommandHandler(Level.WRITE, self._set_factor),
        }

    def _reconfigure(self, _: Channel) -> None:
        with suppress(InputError):  # it is logged, and the command has no answer
            self._host.reconfigure()

    def _priorities(self, channel: Channel, *, rolled_up: bool) -> None:
        table = priority_table(self._records.accounting_ads(), rolled_up=rolled_up)
        table |= limits_in_use(self._records.claimed_slots())
        channel.send(channel.message().ad(table, typed=False))

    def _resources(self, channel: Channel) -> None:
        name = channel.receive().string()
        rows = (
            ClassAd(
                {
                    "Name": f"{slot.get('Name')}@{slot.get('MyAddress')}",
                    "StartTime": slot.integer("JobStart", 0),
                }
            )
            for slot in self._records.claimed_slots()
            if name == (slot.string("AccountingGroup") or slot.string("RemoteUser"))
        )
        channel.send(channel.message().ad(numbered(rows), typed=False))

    def _set(self, command: Command, channel: Channel) -> None:
        request = channel.receive()
        self._change(command, request.string(), _change_in(command, request), channel)

    def _set_factor(self, channel: Channel) -> None:
        """The one setter that answers, and that a map can open to users who are not administrators."""
        command, request = Command.SET_PRIORITYFACTOR, channel.receive()
        name, change = request.string(), _change_in(command, request)
        if self._may_set_factor(channel, name):
            self._change(command, name, change, channel)
            channel.send(channel.message().ad({"ErrorCode": 0}))
            return
        reason = f"{printable(channel.caller.user)} may not set the priority factor of {printable(name)}"
        channel.send(channel.message().ad({"ErrorCode": 4, "ErrorString": reason}))
        raise PeerError(reason)

    def _change(self, command: Command, name: str, change: _Change, channel: Channel) -> None:
        new = Account(updated_at=int(time.time()))

        def edit(accounts: Mapping[str, Account]) -> Mapping[str, Account]:
            edited = {**accounts, name: change(accounts.get(name, new))}
            return {each: account for each, account in edited.items() if account}

        self._edit(edit)
        _log.info("%s for %s, by %s", command.name, printable(name), printable(channel.caller.user))

    def _reset_all(self, _: Channel) -> None:
        reset = _usage_reset()
        self._edit(lambda accounts: {name: reset(account) for name, account in accounts.items()})

    def _edit(self, edit: Callable[[Mapping[str, Account]], Mapping[str, Account]]) -> None:
        try:
            self._host.edit_accounts(edit)
        except StoreError as error:
            raise PeerError(f"its change could not be stored: {error}") from None
        self._on_change()


def _query(source: Callable[[], list[ClassAd]], channel: Channel) -> None:
    """Answer as a collector would."""
    try:
        (query,) = LineReader(checked=False).ads(channel.receive().ad().lines())
    except (InputError, ValueError):
        raise PeerError("it sent a garbled query") from None
    constraint, answer = query.expr("Requirements"), channel.message()
    for ad in source():
        if constraint is None or is_true(evaluate(constraint, ad)):
            answer.integer(1).ad(ad)
    channel.send(answer.integer(0))
