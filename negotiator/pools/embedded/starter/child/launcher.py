"""Forks a child for each socket that the daemon hands it. A fork costs far less than starting Python anew.

It keeps its copy of a child's socket until that child and all of its processes are gone, so the daemon sees
the socket close only then. It ends once the daemon and its last child have.
"""

import gc
import os
import select
import signal
import socket
import traceback
from collections.abc import Callable

from negotiator.pools.embedded.starter.child import log_writer, supervisor, system
from negotiator.pools.embedded.starter.child.messages import DAEMON, SUPERVISE, WRITE_LOGS, answer

_PROGRAMS: dict[bytes, Callable[[], None]] = {SUPERVISE: supervisor.main, WRITE_LOGS: log_writer.main}


def main(lock: int) -> None:
    """`lock` is the descriptor that tells the next daemon that jobs may still be running."""
    os.set_inheritable(lock, False)
    os.umask(0o022)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGPIPE, signal.SIGXFSZ}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in supervisor.STOP_SIGNALS:  # whoever stops the daemon's process tree must let it clear up
        signal.signal(number, lambda *_: None)
    system.drop_ambient_capabilities()
    system.adopt_orphans()
    gc.freeze()
    daemon, exits = socket.socket(fileno=DAEMON), system.child_exits()
    channels: dict[int, int] = {}  # by the child's process id
    watched = [DAEMON, exits]
    while channels or DAEMON in watched:
        if exits in select.select(watched, [], [])[0]:
            os.read(exits, 4096)
            _reap(channels)
            continue
        program, received, _, _ = socket.recv_fds(daemon, 1, 1)
        if not program:
            watched.remove(DAEMON)
        for channel in received:
            _fork(_PROGRAMS[program], channel, lock, channels)


def _fork(program: Callable[[], None], channel: int, lock: int, channels: dict[int, int]) -> None:
    try:
        child = os.fork()
    except OSError as error:
        answer(channel, report={"shortage": error.strerror})
        os.close(channel)
        return
    if child:
        channels[child] = channel
        return
    try:
        signal.set_wakeup_fd(-1)
        os.dup2(channel, DAEMON)
        os.dup2(1, 2)  # to nowhere, or a job that names /dev/stderr as a file would open the daemon's log
        os.closerange(3, lock)
        os.closerange(lock + 1, max(channel, lock + 3, *channels.values()) + 1)
        os.setsid()
        program()
        os._exit(0)
    except BaseException:
        answer(fault=traceback.format_exc())
    finally:
        os._exit(1)


def _reap(channels: dict[int, int]) -> None:
    while channels and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        child, status = ended
        if child in channels:
            channel = channels.pop(child)
            if status:
                system.kill_children(spared=channels)
                answer(channel, died=os.waitstatus_to_exitcode(status))
            os.close(channel)
