"""What `condor_master` hands to a daemon that it starts, and the account that it runs daemons as."""

import functools
import os
import pwd
import re
from contextlib import suppress
from typing import NamedTuple

from attrs import frozen

from classads.errors import InputError
from negotiator.pools.htcondor.cedar.handshake import Session
from negotiator.pools.htcondor.cedar.secret_files import starting_uid
from policies.policy import Policy


@frozen
class Inheritance:
    """It is empty if something else started us."""

    address: str | None = None  # the master's
    parent_pid: int = 0
    shared_port_socket: tuple[str, int] | None = None  # a name and a descriptor
    tcp_sockets: tuple[int, ...] = ()  # descriptors
    session: Session | None = None  # between the master and us
    family_session: Session | None = None  # among all of its daemons


class CondorUser(NamedTuple):
    name: str
    uid: int
    gid: int


@functools.cache
def inheritance() -> Inheritance:
    """Read the master's variables once, and remove them so that no program that we run sees its keys."""
    public, private = (os.environ.pop(name, "") for name in ("CONDOR_INHERIT", "CONDOR_PRIVATE_INHERIT"))
    found = re.match(r"\d+ (<\S+>) 0 ?(?:SharedPort:([^*]+)\*(\d+)\S*)?(.*)", public)
    if not found:
        return Inheritance()
    keys = dict(word.partition(":")[::2] for word in private.split())
    return Inheritance(
        found[1],
        os.getppid(),
        (found[2], int(found[3])) if found[2] else None,
        tuple(map(int, re.findall(r"(?:^| )1 (\d+)\*", found[4]))),
        Session.granted_by(keys.get("SessionKey", "")),
        Session.granted_by(keys.get("FamilySessionKey", "")),
    )


def is_under_had(policy: Policy) -> bool:
    """Whether `condor_had` started us. It has then decided that no other negotiator is to run."""
    return bool(inheritance().address and policy.lookup("MASTER_NEGOTIATOR_CONTROLLER"))


def condor_user(policy: Policy) -> CondorUser | None:
    """The account of HTCondor's daemons: whoever started us, unless that is root.

    If root started us, it is `CONDOR_IDS`, or the user `condor`, or else the owner of `SPOOL`. None if root
    owns `SPOOL` too, or there is none.
    """
    if starting_uid() != 0:
        return CondorUser(_name_of(os.geteuid()), os.geteuid(), os.getegid())
    if ids := os.environ.get("CONDOR_IDS") or policy.lookup("CONDOR_IDS"):
        found = re.fullmatch(r"(\d{1,9})\.(\d{1,9})", ids.strip(), re.ASCII)
        if not found:
            raise InputError(f"CONDOR_IDS is {ids}", fix="write a user id and a group id, as in 101.101")
        return CondorUser(_name_of(int(found[1])), int(found[1]), int(found[2]))
    with suppress(KeyError):
        account = pwd.getpwnam("condor")
        return CondorUser("condor", account.pw_uid, account.pw_gid)
    with suppress(OSError):
        if (spool := os.stat(policy.lookup("SPOOL") or "")).st_uid:
            return CondorUser("condor", spool.st_uid, spool.st_gid)
    return None


def _name_of(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return "condor"
