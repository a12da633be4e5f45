"""What release 1d5c7a9 stored opens whole with today's code."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from negotiator.model.decisions import Decisions
from negotiator.model.events import Evicted, Matched
from negotiator.model.memory import Memory
from negotiator.model.snapshot import Abilities
from negotiator.pools.gang_controller.record import ControllerRecord
from negotiator.pools.startd.machine import ClaimMachine
from negotiator.store.claims import load_claims
from negotiator.store.database import Database
from negotiator.store.documents import from_json, load_document, to_json
from negotiator.store.events import EventLog
from negotiator.store.history import newest_first
from negotiator.store.jobs import JobTable
from negotiator.store.memory import MemoryStore
from negotiator.store.saved_cycles import read_cycle
from policies.storage import dumps
from tests.released.fixtures import DATA, POLICY, listings, losses, recorded, texts, unzipped, write_slots

CYCLES = recorded("cycles.json.gz")
KINDS = {
    "memory": Memory,
    "gang": ControllerRecord,
    "match": Matched,
    "eviction": Evicted,
    "decisions": Decisions,
    "abilities": Abilities,
}


def stored_again(value):
    return json.loads(to_json(value))


@pytest.fixture(params=["every-field", "daemon"])
def name(request):
    return request.param


@pytest.fixture
def database(name, tmp_path):
    with closing(Database(unzipped(f"{name}.db.gz", tmp_path / "state" / "state.db").parent)) as opened:
        yield opened


@pytest.fixture
def raw(name, tmp_path):
    """Queries a copy that no migration has touched."""
    with closing(sqlite3.connect(unzipped(f"{name}.db.gz", tmp_path / "raw.db"))) as connection:
        yield lambda query: connection.execute(query).fetchall()


def test_the_documents_lose_no_field(database, raw):
    stored = {key: json.loads(body) for key, body in raw("SELECT name, body FROM documents")}
    gangs = {
        key: load_document(database, key, ControllerRecord()) for key in stored if key.startswith("gang ")
    }

    loaded = gangs | {
        "memory": MemoryStore(database).current,
        "last_cluster": JobTable(database).new_cluster() - 1,
        "pruned_at": load_document(database, "pruned_at", 0),
    }

    assert any(stored[key].get("broken_since") for key in gangs)
    assert losses(stored, {key: stored_again(value) for key, value in loaded.items()}) == []


@pytest.mark.parametrize("kind", ["match", "eviction"])
def test_the_events_lose_no_field(database, raw, kind):
    rows = raw(f"SELECT body FROM events WHERE kind = '{kind}' ORDER BY time DESC, id DESC")

    events = EventLog(database, lambda *_: None).newest_first(KINDS[kind])

    assert rows
    assert losses([json.loads(body) for (body,) in rows], list(map(stored_again, events))) == []


def test_the_claims_lose_no_field(database, raw):
    def parsed(records):
        return {key: json.loads(body) | {"version": None} for key, body in dict(records).items()}

    loaded, copy = ClaimMachine(load_claims(database)).registry, ClaimMachine()
    copy.registry.settings = loaded.settings
    for slot in loaded.slots.values():
        copy.registry.put(slot)
    for booking in loaded.bookings.values():
        copy.registry.put_booking(booking)

    stored = parsed(raw("SELECT slot, body FROM claims"))
    assert {key.split()[0] for key in stored} == {"settings", "slot", "claim", "booking"}
    assert losses(stored, parsed(copy.take_changes())) == []


def test_the_queue_and_the_history_lose_no_attribute(database, name):
    loaded = {"jobs": texts(JobTable(database).published.values()), "history": texts(newest_first(database))}

    assert loaded == recorded("ads.json.gz")[name]


@pytest.mark.parametrize("kind", KINDS)
def test_a_field_that_was_left_out_has_the_released_default(kind):
    for pair in recorded("defaults.json.gz")[kind]:
        assert from_json(pair["stored"], KINDS[kind]) == from_json(pair["in full"], KINDS[kind])


@pytest.mark.parametrize("restored", [False, True], ids=["database", "backup"])
def test_the_daemon_starts_and_lists_what_was_stored(start_daemon, cli, tmp_path, restored):
    state = tmp_path / "state"
    if restored:
        result = cli(f"restore {unzipped('backup.db.gz', tmp_path / 'backup.db')} --state {state}")
        assert result.status == 0, result.err
    else:
        unzipped("daemon.db.gz", state / "state.db")

    daemon = start_daemon(POLICY, "--slots", write_slots(tmp_path), state=state)
    daemon.wait_for_cycle()

    assert losses(recorded("listings.json.gz"), listings(daemon.client)) == []
    assert daemon.client.new_cluster() == 7


@pytest.mark.parametrize("cycle", CYCLES)
def test_a_saved_cycle_loses_no_field(cycle):
    path = DATA / f"{cycle}.cycle.gz"
    header, policy, given, decisions = map(json.loads, gzip.decompress(path.read_bytes()).splitlines()[:4])

    saved = read_cycle(path)

    snapshot = saved.snapshot
    loaded = {"seed": snapshot.seed, "abilities": snapshot.abilities, "memory": snapshot.memory}
    assert losses(given, {key: stored_again(value) for key, value in loaded.items()}) == []
    assert losses(header["summary"], stored_again(saved.summary)) == []
    assert losses(decisions, stored_again(saved.decisions)) == []
    assert losses(by_macro(policy), by_macro(json.loads(dumps(saved.policy)))) == []
    assert snapshot.now == header["summary"]["time"]
    assert (texts(snapshot.slots), texts(snapshot.jobs)) == (CYCLES[cycle]["slots"], CYCLES[cycle]["jobs"])


def by_macro(policy):
    """So that a migration may add macros."""
    return {
        part: policy[part] | {"definitions": {each[0]: each for each in policy[part]["definitions"]}}
        for part in ("negotiator", "startd")
    }


@pytest.mark.parametrize("cycle", [cycle for cycle in CYCLES if "replay" in CYCLES[cycle]])
def test_a_saved_cycle_replays_as_it_was_decided(cli, cycle):
    result = cli(f"replay {DATA / cycle}.cycle.gz --json").json

    idle = sorted(job for row in result["unmatched"] for job in row["jobs"])
    assert (result["same"], result["changed_matches"], result["changed_evictions"]) == (True, [], [])
    assert losses(CYCLES[cycle]["replay"], {"idle": idle, "reservations": result["reservations"]}) == []
