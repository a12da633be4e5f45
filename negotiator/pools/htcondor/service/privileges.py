"""Dropping root, as HTCondor's daemons do. `as_root` still lets a thread read keys and configuration."""

import logging
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from negotiator.pools.htcondor.master import CondorUser, condor_user
from negotiator.pools.htcondor.settings import PoolSettings
from negotiator.store.opening import StoreError
from policies.policy import Policy

# What a daemon, or `negotiator restore`, puts in a state directory.
_STATE = ("state.db*", "daemon.lock", "api.sock", "cycles", "exits", "accountant-*", "replaced-*", ".draft-*")
_FIRST_FREE_PORT = 1024

_log = logging.getLogger(__name__)


def drop_root(policy: Policy, state: Path, ports: Iterable[int]) -> None:
    """Give the state and the log to HTCondor's user, and become that user. Call it before any thread starts.

    If that user could not run the daemon, which listens on `ports` too, log why and stay root.
    """
    if os.geteuid() != 0 or sys.platform != "linux":
        return
    user, site = condor_user(policy), PoolSettings(policy)
    if user is None or user.uid == 0:
        _log.warning("Staying root: neither CONDOR_IDS, a user condor, nor the owner of SPOOL names another")
        return
    ports = [*ports, site.knobs.negotiator_command_port, site.network.in_ports[0], site.network.out_ports[0]]
    try:
        state.mkdir(mode=0o755, parents=True, exist_ok=True)
        if obstacle := _obstacle(user, state.resolve(), ports):
            _log.warning("Staying root: %s", obstacle)
            return
        _take_over(state.resolve(), user)
        log = Path(policy.lookup("NEGOTIATOR_LOG") or os.devnull)
        if log.is_file() and _is_log(log) and _is_roots_alone(log.lstat()):
            os.fchown(
                sys.stderr.fileno(), user.uid, user.gid
            )  # condor_negotiator must be able to append to it
    except OSError as error:
        raise StoreError(f"cannot give {state} to {user.name}: {error.strerror}") from None
    _keep_importing(user)
    os.setgroups(os.getgrouplist(user.name, user.gid))
    os.setresgid(user.gid, user.gid, user.gid)
    os.setresuid(user.uid, user.uid, 0)
    _log.info("Running as %s", user.name)


def _obstacle(user: CondorUser, state: Path, ports: list[int]) -> str | None:
    if low := [port for port in ports if 0 < port < _FIRST_FREE_PORT]:
        return f"only root can use port {low[0]}"
    foreign = [path for path in state.iterdir() if not (_is_state(path) or _is_log(path))]
    if foreign and state.stat().st_uid != user.uid:
        return (
            f"{state} holds {foreign[0].name}, which is not the daemon's; give --state a directory of its own"
        )
    with _acting_as(user):
        if not os.access(state.parent, os.X_OK, effective_ids=True):
            return f"{user.name} cannot reach {state}; give another --state"
        if not os.access(__file__, os.R_OK, effective_ids=True):
            return f"{user.name} cannot read {__file__}; install the program where it can"
    return None


def _keep_importing(user: CondorUser) -> None:
    """Python itself may lie below a folder that is closed to the user, as pyenv's does below /root.

    A folder that was opened beforehand stays within reach through its descriptor.
    """
    packages = (vars(module).get("__path__") for module in list(sys.modules.values()) if module)
    searches = [sys.path, *(folders for folders in packages if isinstance(folders, list))]
    with _acting_as(user):
        closed = [each for each in sys.path if each and not os.access(each, os.X_OK, effective_ids=True)]
    for folder in filter(os.path.isdir, closed):
        opened = f"/proc/self/fd/{os.open(folder, os.O_PATH)}"
        for search in searches:
            search[:] = [re.sub(f"^{re.escape(folder)}(?=/|$)", opened, each) for each in search]


@contextmanager
def _acting_as(user: CondorUser) -> Iterator[None]:
    group, groups = os.getegid(), os.getgroups()
    os.setgroups(os.getgrouplist(user.name, user.gid))
    os.setegid(user.gid)
    os.seteuid(user.uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)


def _take_over(state: Path, user: CondorUser) -> None:
    """No link is followed, because the new owner may have written in the directory before."""
    for directory, folders, files, descriptor in os.fwalk(state):
        if directory == str(state):
            folders[:], files[:] = (
                [name for name in each if _is_state(Path(name))] for each in (folders, files)
            )
        for name in (*folders, *files):
            if _is_roots_alone(os.stat(name, dir_fd=descriptor, follow_symlinks=False)):
                os.chown(name, user.uid, user.gid, dir_fd=descriptor, follow_symlinks=False)
    if state.stat().st_uid == 0:
        os.chown(state, user.uid, user.gid)


def _is_roots_alone(found: os.stat_result) -> bool:
    """A file with a second name might be anything of root's."""
    return found.st_uid == 0 and (stat.S_ISDIR(found.st_mode) or found.st_nlink == 1)


def _is_state(path: Path) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in _STATE)


def _is_log(path: Path) -> bool:
    return os.path.samestat(path.lstat(), os.fstat(sys.stderr.fileno()))
