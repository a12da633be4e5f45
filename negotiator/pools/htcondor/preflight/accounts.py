"""Checks that the accounts would survive the switch, a switch back and a failover."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from classads.errors import InputError
from classads.files import read_text
from negotiator.model.wording import counted
from negotiator.pools.htcondor.cedar.handshake import words
from negotiator.pools.htcondor.master import condor_user
from negotiator.pools.htcondor.preflight.findings import PreflightFinding, Risk
from negotiator.pools.htcondor.service.accountant_log import read_log
from policies.accountant import AccountantKnobs
from policies.language.values import boolean
from policies.policy import Policy

_TURN_ON = "remove NEGOTIATOR_WRITE_ACCOUNTANT_LOG = false"


def check_accountant_log(policy: Policy) -> PreflightFinding:
    knobs = AccountantKnobs.read(policy.config)
    path = Path(knobs.accountant_database_file)

    def finding(level: Risk, message: str, fix: str | None = None) -> PreflightFinding:
        return PreflightFinding(level, "accounts", message, fix)

    if path == Path(os.devnull):
        return finding(Risk.WARNING, "none would be imported or written", "unset ACCOUNTANT_DATABASE_FILE")
    if not os.path.isfile(path):
        message = f"there is no accountant log at {path}, so every priority and factor would start afresh"
        level = Risk.WARNING if os.access(path.parent, os.X_OK) else Risk.UNSAFE
        return finding(
            level, message, "run this as root on the central manager, or set ACCOUNTANT_DATABASE_FILE"
        )
    try:
        found = f"{path} has {counted(len(read_log(read_text(path), str(path)).accounts), 'account')}"
    except InputError as error:
        place = f"{path}:{error.line}" if error.line else path
        return finding(Risk.UNSAFE, f"{place}: {error.cause}", error.fix or "run this as root")
    if not knobs.negotiator_write_accountant_log:
        return finding(
            Risk.WARNING, f"{found}, but would go stale, so a switch back loses our history", _TURN_ON
        )
    user, real = condor_user(policy), path.resolve()
    if not _is_replaceable(real, user.uid if user else 0):
        name = user.name if user else "root"
        return finding(
            Risk.UNSAFE, f"{found}, but {name} cannot replace it", f"give it and {real.parent} to {name}"
        )
    return finding(Risk.OK, f"{found}, and can be kept current")


def check_had(policy: Policy) -> Iterator[PreflightFinding]:
    if not (
        policy.lookup("HAD_LIST") or "HAD" in words((policy.lookup("DAEMON_LIST", "MASTER") or "").upper())
    ):
        return
    knobs = AccountantKnobs.read(policy.config)
    ours = knobs.accountant_database_file
    theirs = policy.lookup("STATE_FILE", "REPLICATION") or policy.lookup(
        "NEGOTIATOR_STATE_FILE", "REPLICATION"
    )
    replicated = theirs or policy.config.expand("$(SPOOL)/Accountantnew.log")
    if not knobs.negotiator_write_accountant_log:
        yield PreflightFinding(Risk.UNSAFE, "HAD", "a standby would start from stale accounts", _TURN_ON)
    elif not boolean(policy.lookup("HAD_USE_REPLICATION", "HAD") or "false"):
        message = "the accounts are not replicated, so each central manager keeps its own"
        yield PreflightFinding(Risk.WARNING, "HAD", message, "set HAD_USE_REPLICATION = true")
    elif os.path.realpath(replicated) != os.path.realpath(ours):
        message = f"condor_replication copies {replicated}, but the accounts are in {ours}"
        yield PreflightFinding(Risk.UNSAFE, "HAD", message, f"set STATE_FILE = {ours}")
    else:
        yield PreflightFinding(Risk.OK, "HAD", "condor_replication will carry our accounts to the standby")


def _is_replaceable(path: Path, uid: int) -> bool:
    folder = path.parent.stat()
    if os.statvfs(path.parent).f_flag & os.ST_RDONLY:
        return False
    may_write = folder.st_mode & (stat.S_IWUSR if folder.st_uid == uid else stat.S_IWGRP | stat.S_IWOTH)
    return uid == 0 or (bool(may_write) and path.stat().st_uid == uid)
