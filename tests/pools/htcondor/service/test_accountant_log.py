import hashlib
import json
from contextlib import contextmanager

import pytest
from attrs import evolve

from classads.errors import InputError
from negotiator.cycle.accounting.priorities import aged
from negotiator.model.leases import cancelled, leased
from negotiator.model.memory import Account, LeasedField
from negotiator.pools.htcondor.service.accountant_file import AccountantFile, note_shadow
from negotiator.pools.htcondor.service.accountant_log import AccountantLog, log_text, read_log
from negotiator.store.database import Database
from negotiator.store.memory import MemoryStore
from negotiator.store.state_writer import StateWriter
from negotiator.store.stores import Stores
from policies.loading import load_text

LOG = """\
107 1 CreationTimestamp 1700000000
101 Accountant. * *
103 Accountant. LastUpdateTime 1700000500
101 Customer.<none> * *
105
101 Customer.ann@x * *
103 Customer.ann@x Priority 2.5
103 Customer.ann@x PriorityFactor 1.000000000000000E+02
103 Customer.ann@x Ceiling 40
103 Customer.ann@x Floor 4
103 Customer.ann@x WeightedResourcesUsed 3.0
103 Customer.ann@x WeightedAccumulatedUsage 7200.0
103 Customer.ann@x BeginUsageTime 1700000100
106
101 Customer.gone@x * *
102 Customer.gone@x
104 Customer.ann@x Floor
101 Resource.slot1@a@<10.0.0.1:9618> * *
103 Resource.slot1@a@<10.0.0.1:9618> RemoteUser "ann@x"
"""
ANN = Account(2.5, 100, 40, 0, 3, 7200, updated_at=1700000500, first_used_at=1700000100)
THEN = ANN.updated_at


@pytest.mark.parametrize(
    "tail", ["", "105\n103 Customer.ann@x Priority 9\n", "103 Customer.ann@x Priority 9"]
)
def test_the_log_is_replayed_less_what_a_crash_cut_short(tail):
    assert read_log(LOG + tail, "log").accounts == {"ann@x": ANN}


def test_a_damaged_log_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"^log:20: this is no line of an accountant log"):
        read_log(LOG + "103 Customer.ann@x\n", "log")


def test_what_is_written_reads_back_the_same():
    ann = evolve(ANN, real_priority=1 / 3 + 1, slots=2, slot_seconds=10.0, ceiling=0)
    bob = leased(
        leased(Account(updated_at=THEN), LeasedField.FACTOR, 7, 60, THEN), LeasedField.CEILING, 3, 9, THEN
    )
    log = AccountantLog({"ann@x": ann, "bob@x": bob}, THEN, "us", THEN)
    forged = evolve(log, accounts={**log.accounts, "eve@x\n103 Customer.ann@x Priority 9\n": ann})
    assert read_log(log_text(forged), "log") == log


def test_a_lease_ends_or_is_cancelled_and_cannot_be_taken_twice():
    account = leased(ANN, LeasedField.CEILING, 2, 60, THEN)
    assert [aged(account, THEN + passed, 1e9).ceiling for passed in (59, 60)] == [2, 40]
    assert cancelled(account, LeasedField.CEILING) == ANN
    with pytest.raises(InputError, match="already in effect"):
        leased(account, LeasedField.CEILING, 3, 60, THEN + 59)


class Manager:
    """The accounts of a daemon that has just started."""

    def __init__(self, stores, policy):
        self.stores, self.file = stores, AccountantFile(policy, stores)
        self.file.import_if_changed()

    @property
    def ann(self):
        return self.stores.memory.current.accounts["ann@x"]

    def change(self, seconds, **fields):
        changed = {"ann@x": evolve(self.ann, updated_at=THEN + seconds, **fields)}
        self.stores.state_writer.request(lambda: self.stores.memory.edit_accounts(lambda old: old | changed))
        self.file.keep_current()


@pytest.fixture
def log(tmp_path):
    (tmp_path / "Accountantnew.log").write_text(LOG)
    return tmp_path / "Accountantnew.log"


@pytest.fixture
def start(log, tmp_path):
    @contextmanager
    def started(state="state", knobs=""):
        database = Database(tmp_path / state)
        stores = Stores(database, StateWriter(database), MemoryStore(database), None, None)
        try:
            yield Manager(stores, load_text(f"SPOOL = {tmp_path}\n{knobs}"))
        finally:
            stores.state_writer.close()
            database.close()

    return started


def run_stock(log, seconds, **attributes):
    """Append what condor_negotiator would."""
    lines = [f"103 Customer.ann@x {name} {value}\n" for name, value in attributes.items()]
    log.write_text(f"{log.read_text()}103 Accountant. LastUpdateTime {THEN + seconds}\n{''.join(lines)}")


def test_accounts_go_forth_and_back_and_the_original_is_kept(start, log, tmp_path):
    log.chmod(0o640)
    with start() as ours:
        ours.change(10, factor=42)
    assert read_log(log.read_text(), "log").accounts["ann@x"].factor == 42
    assert log.stat().st_mode & 0o777 == 0o640
    run_stock(log, 20, PriorityFactor=50, WeightedAccumulatedUsage=0)
    with start() as ours:
        assert (ours.ann.factor, ours.ann.accumulated_usage) == (50, 0)
    copies = tmp_path / "state" / "accountant-logs"
    assert (copies / "original.log").read_text() == LOG
    assert read_log((copies / f"{THEN + 10}-ours.log").read_text(), "log").accounts["ann@x"].factor == 42


def test_a_log_that_went_on_from_stale_accounts_loses_us_nothing(start, log):
    with start(knobs="NEGOTIATOR_WRITE_ACCOUNTANT_LOG = false") as ours:
        ours.change(10, factor=42, accumulated_usage=9000)
    assert log.read_text() == LOG
    run_stock(log, 20, Ceiling=5)
    with start() as ours:
        assert (ours.ann.factor, ours.ann.ceiling, ours.ann.accumulated_usage) == (42, 5, 9000)


def test_an_older_log_is_not_imported(start, log):
    with start() as ours:
        ours.change(10, factor=42)
        log.write_text(LOG + "103 Customer.ann@x Priority 9\n")
        ours.change(20, factor=43)
        assert log.read_text().endswith("Priority 9\n")  # it may be another negotiator's
        assert not ours.file.import_if_changed()
        ours.file.keep_current()
    assert read_log(log.read_text(), "log").accounts["ann@x"].factor == 43


def test_a_standby_and_the_primary_each_go_on_from_the_other(start):
    for number, state in enumerate(["primary", "standby", "primary", "standby"]):
        with start(state) as ours:
            assert ours.ann.factor == 100 + number
            ours.change(10 + number, factor=101 + number)


@pytest.mark.parametrize("writes", [True, False])
def test_a_restored_database_keeps_its_accounts(start, tmp_path, writes):
    knobs = f"NEGOTIATOR_WRITE_ACCOUNTANT_LOG = {writes}"
    with start(knobs=knobs) as ours:
        ours.change(10, factor=42)
        database = ours.stores.database.path
    (tmp_path / "restored").mkdir()
    (tmp_path / "restored" / database.name).write_bytes(database.read_bytes())
    with start(knobs=knobs) as ours:
        ours.change(20, factor=5)
    with start("restored") as ours:
        assert ours.ann.factor == 42


def test_the_receipt_of_the_release_is_honoured(start, tmp_path):
    (tmp_path / "state").mkdir()
    receipt = {"version": 1, "sha256": hashlib.sha256(LOG.encode()).hexdigest()}
    (tmp_path / "state" / "accountant-import.json").write_text(json.dumps(receipt))
    with start() as ours:
        assert not ours.stores.memory.current.accounts


def test_a_shadows_accounts_give_way_to_the_log_however_new_they_are(start):
    with start(knobs="NEGOTIATOR_WRITE_ACCOUNTANT_LOG = false") as ours:
        ours.change(10, factor=42)
        note_shadow(ours.stores)
    with start() as ours:
        assert ours.ann == ANN
