import os
import sqlite3
from contextlib import closing

import pytest
from attrs import evolve
from hypothesis import example, given
from hypothesis import strategies as st

from classads.ad import ClassAd
from negotiator.model.gang.state import GangKey, GangRecord, MemberAssignment, Reservation
from negotiator.model.jobs import JobKey
from negotiator.model.memory import Account, FreeResources, InFlight, Memory
from negotiator.model.packing import pack, unpack
from negotiator.store import history, opening
from negotiator.store.database import Database
from negotiator.store.documents import from_json, to_json
from negotiator.store.jobs import JobTable
from negotiator.store.opening import StoreError
from negotiator.store.state_writer import StateWriter


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as opened:
        yield opened


def job(proc, **attributes):
    return ClassAd({"ClusterId": 1, "ProcId": proc, **attributes})


def allow_pages(database, count):
    """SQLite then reports a full disk, just as it does for a real one."""
    database._connection.execute(f"PRAGMA max_page_count = {count}")


def test_jobs_come_back_as_they_were_even_after_the_first_of_their_cluster_has_left(database):
    jobs = [job(0, A=1, B="x"), job(1, A=1.0, C='two\nOwner = "lines"\\'), job(2, A=1, B="x")]
    table = JobTable(database)
    table.put(jobs)
    assert table.published == {}
    table.archive(jobs[:1], now=100)
    database.commit()

    assert JobTable(database).published == table.published == {"1.1": jobs[1], "1.2": jobs[2]}
    assert list(history.newest_first(database)) == jobs[:1]
    assert list(history.newest_first(database, {2})) == []


def test_on_a_full_disk_a_request_leaves_no_trace_and_a_fact_waits(database):
    table, acted = JobTable(database), []
    big = job(0, Padding="x" * 100_000)

    def decide():
        table.put([big])
        database.after_commit(lambda: acted.append(True))

    with closing(StateWriter(database)) as state_writer:
        allow_pages(database, 1)
        with pytest.raises(StoreError, match="full"):
            state_writer.request(decide)
        assert table.get("1.0") is None

        state_writer.record(decide)
        assert (acted, table.published) == ([], {})
        allow_pages(database, 10_000)
        state_writer.record(lambda: None)
    assert acted == [True]
    assert JobTable(database).published == table.published == {"1.0": big}


def test_memory_survives_storage_and_fields_that_were_not_stored_take_their_defaults():
    flight = InFlight(
        JobKey("1.0", "s"), "slot1@a", "ann", 1.0, 99, {"cpus": 0.1, "memory": 5}, {"x": 2.0}, ("v",)
    )
    reservation = Reservation(GangKey("g", "ann"), "ann", ("a",), ({"cpus": 0.5},), since=9)
    gang = GangRecord(GangKey("h", "ann", 3), {"3.0": MemberAssignment(("ps",), 0, "a", 1)}, {"Rack": "r1"})
    memory = Memory({"ann": Account(2.5, ceiling=3.0)}, (flight,), (reservation,), gangs=(gang,))
    memory = evolve(memory, free_room=FreeResources(("a",), (1,), (2,), (3,)))
    assert from_json(to_json(memory), Memory) == memory
    assert from_json('{"accounts": {"ann": {"floor": 2}}}', Memory) == Memory({"ann": Account(floor=2)})


def newer(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 999")


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (newer, "version 999"),
        (foreign, "another program"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(b"no database" * 99), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096), "damaged"),
    ],
)
def test_a_database_that_cannot_be_trusted_is_refused_untouched(tmp_path, spoil, message):
    Database(tmp_path).close()
    path = tmp_path / "state.db"
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        Database(tmp_path)
    assert path.read_bytes() == before


def test_a_log_without_its_database_is_not_taken_for_a_fresh_start(tmp_path):
    (tmp_path / "state.db-wal").write_bytes(b"the latest commits")
    with pytest.raises(StoreError, match="is missing"):
        Database(tmp_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to give a file away")
def test_a_database_that_another_user_could_have_written_is_refused(tmp_path):
    Database(tmp_path).close()
    os.chown(tmp_path / "state.db", 61001, -1)
    with pytest.raises(StoreError, match="belongs to user 61001"):
        Database(tmp_path)


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=0))
@example(0.1 + 0.2)
def test_a_real_inside_an_expression_keeps_every_digit(real):
    ad = ClassAd(f'[ A = {real!r} * 1; B = {{ [ C = {real!r} ], "\\\\" }} ]')
    assert unpack(pack([ad])) == [ad]


def test_an_older_database_is_migrated(tmp_path, monkeypatch):
    with closing(Database(tmp_path)) as old:
        JobTable(old).put([job(0)])
        old.commit()
    monkeypatch.setattr(opening, "MIGRATIONS", (*opening.MIGRATIONS, "CREATE TABLE later (x)"))
    for _ in range(2):
        with closing(Database(tmp_path)) as new:
            assert list(new.read("SELECT * FROM later")) == []
            assert JobTable(new).published == {"1.0": job(0)}


def test_no_statement_has_more_values_than_old_sqlite_takes(tmp_path):
    with closing(Database(tmp_path)) as database:
        database._connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        database.put("events", [(number, "match", 0, "{}") for number in range(1000)])
        database.put("documents", [(f"name{number}", "0") for number in range(1000)])
        database.commit()
        assert list(database.read("SELECT count(*) FROM events")) == [(1000,)]


def test_the_history_is_found_by_cluster_user_gang_and_time(database):
    table = JobTable(database)
    jobs = [job(0, Owner="ann"), job(1, Owner="bob", GangName="ann"), job(2, Owner="b\udcffb", ClusterId=2)]
    table.put(jobs)
    for time, each in enumerate(jobs):
        table.archive([each], now=time)
    database.commit()

    def found(*arguments, **more):
        return [each["ProcId"] for each in history.newest_first(database, *arguments, **more)]

    assert found(names=["ann"]) == found([1], ["ann"]) == [1, 0]
    assert found(names=["ann@example.org", "b\udcffb"]) == [2, 0]
    assert (found(since=1), found([1], since=1), found(since=3)) == ([2, 1], [1], [])


def test_jobs_are_listed_by_id_in_whatever_order_they_came(database):
    table = JobTable(database)
    ids = [(cluster, proc) for cluster in (10, 2) for proc in range(250)]
    table.put([job(proc, ClusterId=cluster) for cluster, proc in ids])
    database.commit()
    table.archive([job(0, ClusterId=2)], now=0)
    assert [(each["ClusterId"], each["ProcId"]) for each in table.in_order()] == sorted(ids)
    database.commit()
    assert [each["ProcId"] for each in table.in_order([2])] == list(range(1, 250))
    assert (len(table.sample(499)), table.sample(5)) == (499, [table.get("2.249"), table.get("10.249")])
