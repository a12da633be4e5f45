"""The commands that every HTCondor daemon serves: signals, shutdown, pings, configuration and log."""

import os
import secrets
import signal
import stat
import sys
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from classads.errors import InputError
from classads.limits import Abandoned, Budget
from classads.patterns import compile_pattern
from classads.values import to_bytes
from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.handshake import VERSION
from negotiator.pools.htcondor.cedar.server import CommandHandler
from negotiator.pools.htcondor.peers.commands import Command
from policies.config import Config

_SHUTDOWNS = (Command.DC_OFF_GRACEFUL, Command.DC_OFF_FAST, Command.DC_OFF_PEACEFUL, Command.DC_OFF_FORCE)
_NULL_STRING = b"\xad"
_PLAIN_LOG = 0
_SUCCESS, _NO_SUCH_LOG, _CANNOT_OPEN, _BAD_TYPE = range(4)
_FILE_PIECE_BYTES = 2**18
_END_OF_EMPTY_FILE = 666


def daemon_commands(config: Callable[[], Config]) -> dict[int, CommandHandler]:
    instance = secrets.token_hex(8).encode()
    pings = {command: command.name.partition("DC_NOP_")[2] for command in Command}
    return {
        **{command: CommandHandler(Level(level), _nothing) for command, level in pings.items() if level},
        **dict.fromkeys(_SHUTDOWNS, CommandHandler(Level.ADMINISTRATOR, _shut_down)),
        Command.DC_NOP: CommandHandler(Level.ALLOW, _nothing),
        Command.DC_SET_PEACEFUL_SHUTDOWN: CommandHandler(Level.ADMINISTRATOR, _nothing),  # we run no jobs
        Command.DC_SET_FORCE_SHUTDOWN: CommandHandler(Level.ADMINISTRATOR, _nothing),
        Command.DC_RAISESIGNAL: CommandHandler(Level.DAEMON, _raise_signal),
        Command.DC_QUERY_INSTANCE: CommandHandler(
            Level.ALLOW, lambda to: to.send(to.message().raw(instance))
        ),
        Command.CONFIG_VAL: CommandHandler(Level.READ, partial(_tell_value, config)),
        Command.DC_CONFIG_VAL: CommandHandler(Level.READ, partial(_tell_definition, config)),
        Command.DC_FETCH_LOG: CommandHandler(Level.ADMINISTRATOR, partial(_send_log, config)),
    }


def _nothing(_: Channel) -> None:
    """Being admitted is the whole answer."""


def _shut_down(_: Channel) -> None:
    os.kill(os.getpid(), signal.SIGTERM)


def _raise_signal(channel: Channel) -> None:
    number = channel.receive().integer()
    if number not in (signal.SIGHUP, signal.SIGTERM, signal.SIGQUIT):
        raise PeerError(f"signal {number} is not supported")
    os.kill(os.getpid(), number)


def _value(config: Config, name: str) -> str | None:
    try:
        return config.lookup(name)
    except InputError as error:
        raise PeerError(error.cause) from None


def _tell_value(config: Callable[[], Config], channel: Channel) -> None:
    channel.send(channel.message().string(_value(config(), channel.receive().string()) or "Not defined"))


def _tell_definition(current: Callable[[], Config], channel: Channel) -> None:
    """Answer `condor_config_val`: a value and where it is set, or for `?names:PATTERN` a list of names."""
    config, name, answer = current(), channel.receive().string(), channel.message()
    if name.startswith("?"):
        for line in _listing(config, name) or [""]:
            answer.string(line)
    elif definition := config.definition(name):
        place = definition.location
        answer.string(_value(config, name) or "").string(f"{definition.name.upper()} = {definition.text}")
        answer.string(f"{place.file}, line {place.line}" if place.line else place.file)
        default = config.defaults.get(name.lower())
        (answer.blob(_NULL_STRING) if default is None else answer.string(default)).string("0")  # uses
    else:
        answer.blob(_NULL_STRING)
    channel.send(answer)


def _listing(config: Config, question: str) -> list[str]:
    kind, _, source = question.partition(":")
    if kind != "?names":
        return [f"!error:unsup:1: '{question}' is not supported"]
    if source.startswith(".*|.summary"):
        lines, file = [f"#NEGOTIATOR {VERSION}"], None
        for definition in sorted(config.definitions.values(), key=lambda each: each.location.file):
            if definition.location.file != file:
                lines.append(f"#{(file := definition.location.file)}")
            lines.append(definition.name)
        return lines
    names = {name.lower(): name for name in (*map(str.upper, config.defaults), *config.names())}
    pattern, budget = compile_pattern(source or ".*", "i"), Budget()
    try:
        if pattern:
            return [names[key] for key in sorted(names) if pattern.is_in(to_bytes(key), budget)]
    except Abandoned:
        pass
    return ["!error:regex:0: the pattern is invalid or too costly"]


def _send_log(config: Callable[[], Config], channel: Channel) -> None:
    """Answer `condor_fetchlog`. `NEGOTIATOR` is our own log, wherever `--log` has put it."""
    request = channel.receive()
    kind, (daemon, dot, suffix) = request.integer(), request.string().partition(".")
    path = _value(config(), f"{daemon}_LOG")
    if daemon.upper() == "NEGOTIATOR" and stat.S_ISREG(os.fstat(sys.stderr.fileno()).st_mode):
        path = os.path.realpath("/dev/stderr")
    if kind != _PLAIN_LOG or not path or "/" in suffix:
        channel.send(channel.message().integer(_NO_SUCH_LOG if kind == _PLAIN_LOG else _BAD_TYPE))
        return
    try:
        with open(path + dot + suffix, "rb") as log:
            _send_file(channel, log)
    except OSError:
        channel.send(channel.message().integer(_CANNOT_OPEN))


def _send_file(channel: Channel, file: BinaryIO) -> None:
    size = os.fstat(file.fileno()).st_size
    channel.send(channel.message().integer(_SUCCESS).integer(size).integer(_FILE_PIECE_BYTES))
    for start in range(0, size, _FILE_PIECE_BYTES):
        channel.send(channel.message().raw(file.read(min(_FILE_PIECE_BYTES, size - start))))
    if not size:
        channel.send(channel.message().integer(_END_OF_EMPTY_FILE))
