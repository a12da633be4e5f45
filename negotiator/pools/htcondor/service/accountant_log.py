"""Taking over the accounts of condor_negotiator from its transaction log, which is only ever read."""

import hashlib
import json
import logging
import math
from collections.abc import Iterator
from pathlib import Path

from classads.errors import InputError
from classads.files import read_text
from negotiator.model.memory import BEST_PRIORITY, Account
from negotiator.pools.htcondor.settings import PoolSettings
from negotiator.pools.protocol import PoolHost

_CREATE, _DESTROY, _SET, _DELETE, _BEGIN, _END, _SEQUENCE = (str(number) for number in range(101, 108))
_WORDS = {_CREATE: 2, _DESTROY: 2, _SET: 4, _DELETE: 3, _BEGIN: 1, _END: 1, _SEQUENCE: 1}
_CUSTOMER = "Customer."
_RECEIPT = "accountant-import.json"
_RECEIPT_VERSION = 1

_log = logging.getLogger(__name__)

_Record = dict[str, str]


def import_if_changed(site: PoolSettings, host: PoolHost, state: Path) -> None:
    """Once, and again whenever condor_negotiator has been back in charge and has written to its log."""
    path = Path(site.knobs.accountant_database_file)
    if not path.exists():
        _log.info("There is no accountant log at %s to import", path)
        return
    text = read_text(path)
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
    receipt = json.dumps({"version": _RECEIPT_VERSION, "sha256": digest}).encode()
    if (state / _RECEIPT).exists() and (state / _RECEIPT).read_bytes() == receipt:
        return
    accounts = read_accounts(text, str(path))
    host.edit_accounts(lambda ours: accounts or ours)
    (state / _RECEIPT).write_bytes(receipt)
    _log.info("Imported %d accounts from %s", len(accounts), path)


def read_accounts(text: str, source: str) -> dict[str, Account]:
    records: dict[str, _Record] = {}
    for operation, key, *rest in _committed(text, source):
        if operation == _DESTROY:
            records.pop(key, None)
        elif operation == _CREATE:
            records.setdefault(key, {})
        elif operation == _SET:
            records.setdefault(key, {})[rest[0].lower()] = rest[1]
        else:
            records.get(key, {}).pop(rest[0].lower(), None)
    updated_at = int(_number(records.get("Accountant.", {}), "lastupdatetime")) or None
    submitters = [key for key in records if key.startswith(_CUSTOMER) and "@" in key]  # the others are groups
    return {key.removeprefix(_CUSTOMER): _account(records[key], updated_at) for key in submitters}


def _committed(text: str, source: str) -> Iterator[list[str]]:
    """The changes, less what a crash cut short: an open transaction, or a last line with no end."""
    transaction: list[list[str]] | None = None
    for number, line in enumerate(text.split("\n")[:-1], 1):
        words = line.split(None, 3)
        if not words or words[0] == _SEQUENCE:
            continue
        if len(words) < _WORDS.get(words[0], math.inf):
            raise InputError(
                "this is no line of an accountant log",
                file=source,
                line=number,
                source_line=line,
                fix="set ACCOUNTANT_DATABASE_FILE to a sound copy, or to /dev/null to import nothing",
            )
        if words[0] in (_BEGIN, _END):
            yield from transaction or () if words[0] == _END else ()
            transaction = [] if words[0] == _BEGIN else None
        elif transaction is None:
            yield words
        else:
            transaction.append(words)


def _account(record: _Record, updated_at: int | None) -> Account:
    ceiling = _number(record, "ceiling", -1)
    return Account(
        real_priority=max(BEST_PRIORITY, _number(record, "priority")),
        factor=max(0, _number(record, "priorityfactor")) or None,
        ceiling=None if ceiling < 0 else ceiling,
        floor=max(0.0, _number(record, "floor")),
        usage=max(0.0, _number(record, "weightedresourcesused")),
        accumulated_usage=_number(record, "weightedaccumulatedusage"),
        updated_at=updated_at,
        first_used_at=int(_number(record, "beginusagetime")) or None,
        last_used_at=int(_number(record, "lastusagetime")) or None,
    )


def _number(record: _Record, key: str, default: float = 0.0) -> float:
    try:
        number = float(record[key])
    except (KeyError, ValueError):
        return default
    return number if math.isfinite(number) else default
