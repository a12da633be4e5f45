"""Keeps `Accountantnew.log` equal to our accounts, and imports what other negotiators wrote to it."""

import hashlib
import json
import logging
import os
import secrets
import stat
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from classads.errors import InputError
from classads.files import read_text
from negotiator.cycle.accounting.priorities import aged
from negotiator.pools.accounting import group_accounts
from negotiator.pools.htcondor.cedar.errors import printable
from negotiator.pools.htcondor.service.account_import import (
    Accounts,
    Receipt,
    Relation,
    last_update,
    merged,
    relation_of,
)
from negotiator.pools.htcondor.service.accountant_log import (
    AccountantLog,
    is_writable_name,
    log_text,
    read_log,
)
from negotiator.pools.protocol import PoolError
from negotiator.store.documents import load_document, save_document
from negotiator.store.stores import Stores
from policies.accountant import AccountantKnobs
from policies.policy import Policy

COPIES = "accountant-logs"  # a folder of the state directory, because condor_preen empties SPOOL of strangers
_ORIGINAL = "original.log"
_KEPT_COPIES = 20
_RECEIPT = "accountant-import"
_RECEIPT_FILE = "accountant-import.json"  # where version 0.1.0 keeps it

_log = logging.getLogger(__name__)


def note_shadow(stores: Stores) -> None:
    """Record that the accounts are a shadow's, so that a later switch imports the log in their place."""
    stores.state_writer.request(lambda: save_document(stores.database, _RECEIPT, Receipt(is_shadow=True)))


class AccountantFile:
    """The accountant log of one daemon. Its methods may be called from any thread."""

    def __init__(self, policy: Policy, stores: Stores) -> None:
        self._stores = stores
        self._state = stores.database.path.parent
        self._lock = threading.Lock()
        self._seen: tuple[int, ...] | None = None  # the file's version when we last read or wrote it
        self._written: Accounts | None = None
        self._problem = ""
        self._receipt = load_document(stores.database, _RECEIPT, Receipt())
        self.use(policy)

    def use(self, policy: Policy) -> None:
        knobs = AccountantKnobs.read(policy.config)
        with self._lock:
            self._policy, self._knobs, self._written = policy, knobs, None
            self._path = Path(knobs.accountant_database_file)

    def import_if_changed(self) -> bool:
        """Return whether the accounts were changed. Call it only while no other negotiator runs."""
        with self._lock:
            if (version := self._version()) == self._seen:
                return False
            before = self._stores.memory.current.accounts
            try:
                if version and self._path.is_file():
                    self._import(read_text(self._path))
            except (InputError, OSError) as error:
                raise PoolError(f"the accountant log cannot be imported: {error}") from None
            if not self._receipt.database_id or self._receipt.is_shadow:
                self._store(self._receipt, None)
            self._seen, self._written = version, None
            return self._stores.memory.current.accounts is not before

    def keep_current(self) -> None:
        """Write the log if the accounts have changed. What another program wrote waits for an import."""
        with self._lock:
            accounts = self._stores.memory.current.accounts
            is_due = self._knobs.negotiator_write_accountant_log and accounts is not self._written
            if not is_due or self._version() != self._seen or self._path == Path(os.devnull):
                return
            try:
                _replace(self._path, self._text_of(accounts))
            except OSError as error:
                self._warn(
                    f"Cannot write {self._path} ({error.strerror}), so switching back would lose accounts"
                )
                return
            self._seen, self._written = self._version(), accounts
            if unwritable := [printable(name) for name in accounts if not is_writable_name(name)]:
                self._warn(f"{self._path} cannot hold the accounts {', '.join(unwritable[:10])}")
            else:
                self._problem = ""

    def _import(self, text: str) -> None:
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
        self._keep_copy(_ORIGINAL, text)
        if digest == self._receipt.sha256:
            return
        log, ours = read_log(text, str(self._path)), self._stores.memory.current.accounts
        receipt = evolve(self._receipt, sha256=digest, accounts=log.accounts)
        if not self._receipt.sha256 and digest == self._digest_in_receipt_file():
            self._store(receipt, None)
            return
        relation = relation_of(log, ours, self._writer)
        if self._receipt.is_shadow and log.accounts:
            relation = Relation.CONTINUES_OURS
        elif relation is Relation.OLDER and not (self._receipt.database_id or self._digest_in_receipt_file()):
            relation = Relation.DIVERGED  # this database has never served the pool
        if relation is Relation.KNOWN and log.updated_at <= last_update(ours):
            return
        copy = self._keep_copy(f"{log.updated_at}-found.log", text)
        if relation in (Relation.KNOWN, Relation.OLDER):
            _log.info("Our accounts stay, and %s is not imported. Its copy is %s", self._path, copy)
            return
        if ours:
            self._keep_copy(f"{last_update(ours)}-ours.log", self._text_of(ours))
        if relation is Relation.CONTINUES_OURS:
            self._store(receipt, log.accounts)
        else:
            self._store(receipt, merged(ours, log, self._receipt.accounts, self._policy.priority_halflife))
            _log.warning(
                "%s lacks part of our history: the higher usage and our own settings are kept", self._path
            )
        _log.info(
            "Imported %d accounts from %s. Copies are in %s", len(log.accounts), self._path, copy.parent
        )

    def _store(self, receipt: Receipt, accounts: Accounts | None) -> None:
        receipt = evolve(receipt, database_id=receipt.database_id or secrets.token_hex(8), is_shadow=False)

        def in_one_transaction() -> None:
            if accounts is not None:
                self._stores.memory.edit_accounts(lambda _: accounts)
            save_document(self._stores.database, _RECEIPT, receipt)

        self._stores.state_writer.request(in_one_transaction)
        self._receipt = receipt

    def _text_of(self, accounts: Accounts) -> str:
        now = last_update(accounts)
        current = {
            name: aged(account, now, self._policy.priority_halflife) for name, account in accounts.items()
        }
        return log_text(
            AccountantLog(group_accounts(current, self._policy) | current, now, self._writer, now)
        )

    @property
    def _writer(self) -> str:
        """The host is part of it, because a standby's state may be a copy of the primary's."""
        host = (self._policy.lookup("FULL_HOSTNAME") or "").encode(errors="replace")
        return f"{self._receipt.database_id}-{hashlib.sha256(host).hexdigest()[:8]}"

    def _keep_copy(self, name: str, text: str) -> Path:
        folder = self._state / COPIES
        folder.mkdir(mode=0o700, exist_ok=True)
        if not (folder / name).exists():
            _replace(folder / name, text)
        for old in sorted(folder.glob("*-*.log"), key=lambda copy: copy.stat().st_mtime)[:-_KEPT_COPIES]:
            old.unlink()
        return folder / name

    def _digest_in_receipt_file(self) -> object:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return json.loads((self._state / _RECEIPT_FILE).read_bytes())["sha256"]
        return None

    def _version(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns

    def _warn(self, problem: str) -> None:
        if problem != self._problem:
            _log.warning("%s", problem)
        self._problem = problem


def _replace(path: Path, text: str) -> None:
    """Replace a file in one step, and keep its owner and mode. A new file gets the owner of its folder."""
    if path.is_symlink() and path.lstat().st_uid in (0, os.geteuid()):
        path = path.resolve()
    model = path.lstat() if os.path.lexists(path) else None
    if model and not stat.S_ISREG(model.st_mode):
        raise OSError(0, "it is not a plain file")
    owner = model or path.parent.stat()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
    try:
        with open(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
            if os.geteuid() == 0:
                os.fchown(descriptor, owner.st_uid, owner.st_gid)
            elif model and model.st_uid != os.geteuid():
                raise OSError(0, "it belongs to another user")
            os.fchmod(descriptor, stat.S_IMODE(model.st_mode) if model else 0o600)
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
