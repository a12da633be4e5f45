"""Writes the fixtures of this folder. It was run once, against release 1d5c7a9, and nothing imports it.

It is kept to show how they were made, and runs only in a checkout of that release:
`python -m tests.released.record`.
"""

import gzip
import json
import os
import sys
import tempfile
import types
import typing
from collections.abc import Mapping
from contextlib import chdir, closing
from enum import Enum
from itertools import count
from pathlib import Path

import attrs
from cattrs.preconf.json import make_converter
from negotiator.pools.claims.events import Settings
from negotiator.pools.claims.machine import ClaimMachine
from negotiator.pools.claims.state import Booking, Slot
from negotiator.pools.life.record import LifeRecord

from classads.ad import ClassAd
from negotiator.cycle.negotiation import negotiate
from negotiator.model.decisions import Decisions
from negotiator.model.events import Evicted, Matched
from negotiator.model.jobs import job_id
from negotiator.model.memory import Memory
from negotiator.model.snapshot import Abilities, Snapshot
from negotiator.store import history
from negotiator.store.backup import back_up
from negotiator.store.claims import save_claims
from negotiator.store.database import Database
from negotiator.store.documents import save_document, to_json
from negotiator.store.events import EventLog
from negotiator.store.jobs import JobTable
from negotiator.store.saved_cycles import SavedCycle, Summary, encoded
from policies.loading import load, load_text
from tests.cycle.gangs.world import SPONSORED, World, gang, racks
from tests.cycle.scenario import NOW, jobs, pslot, slots
from tests.daemon.running import Daemon, shell_job, until
from tests.released import surface
from tests.released.fixtures import DATA, POLICY, SURFACE, listings, texts, unzipped, write_slots

ON_ANOTHER_MACHINE = """
import platform, socket
socket.gethostname = platform.node = lambda: "head.example.org"
from negotiator.cli.main import main
main()
"""
EVERY_KIND = r'Text = "a\"b\\c"; Real = 0.1; Flag = true; Nothing = undefined; List = { 1, [ A = B + 1 ] }'
_numbers = count(1001)


def example(kind, full=True):
    """With `full`, no field has its default. Without, only the fields that hold other records lose theirs."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return example(parts[0], full)
    if origin in (dict, Mapping):
        return {example(parts[0]): example(parts[1], full)}
    if origin:
        return origin([example(parts[0], full)])
    if kind is ClassAd:
        return ClassAd(f"[ Number = {next(_numbers)}; {EVERY_KIND} ]")
    if attrs.has(kind):
        hints, values = typing.get_type_hints(kind), {}
        for field in attrs.fields(kind):
            hint = hints[field.name]
            nested = any(map(attrs.has, (hint, *typing.get_args(hint))))
            if field.init and (full or nested or field.default is attrs.NOTHING):
                values[field.name] = example(hint, full)
                while full and values[field.name] == field.default:
                    values[field.name] = False if hint is bool else example(hint, full)
        return kind(**values)
    if issubclass(kind, Enum):
        return list(kind)[next(_numbers) % len(kind)]
    if issubclass(kind, tuple):
        return kind(*map(example, typing.get_type_hints(kind).values()))
    number = next(_numbers)
    return {str: f"text{number}", int: number, float: number + 0.5, bool: True}[kind]


def write(name, data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    (DATA / name).write_bytes(gzip.compress(data, mtime=0))


def record_defaults():
    kinds = {"memory": Memory, "gang": LifeRecord, "match": Matched, "eviction": Evicted}
    kinds |= {"decisions": Decisions, "abilities": Abilities}
    pairs = {}
    for label, kind in kinds.items():
        values = [example(kind, full=False), *([] if kind in (Matched, Evicted) else [kind()])]
        pairs[label] = [{"stored": to_json(it), "in full": make_converter().dumps(it)} for it in values]
    write("defaults.json.gz", pairs)


def record_every_field(state):
    """Values that no one pool would have at once, written through the store."""
    with closing(Database(state)) as database:
        save_document(database, "memory", example(Memory))
        save_document(database, "gang ('train', 'ann', 1, '')", example(LifeRecord))
        save_document(database, "pruned_at", NOW)
        EventLog(database, lambda *_: None).add([example(Matched), example(Evicted)])
        table = JobTable(database)
        first = example(ClassAd).updated({"ClusterId": table.new_cluster(), "ProcId": 0})
        others = [first.updated({"ProcId": 1, "More": 2}).without("Flag"), first.updated({"ProcId": 2})]
        table.put([first, *others])
        table.archive([first], NOW)
        machine = ClaimMachine()
        machine.registry.settings = example(Settings)
        machine.registry.put(example(Slot))
        machine.registry.put_booking(example(Booking))
        save_claims(database, machine.take_changes())
        database.commit()
    write("every-field.db.gz", (state / "state.db").read_bytes())
    return stored_ads(state)


def stored_ads(state):
    with closing(Database(state)) as database:
        queue = JobTable(database).published.values()
        return {"jobs": texts(queue), "history": texts(history.newest_first(database))}


def record_daemon(directory):
    program = [sys.executable, "-c", ON_ANOTHER_MACHINE]
    directory.mkdir()
    daemon = Daemon(directory, POLICY, "--slots", write_slots(directory), program=program).start()
    client = daemon.client

    def submit(attributes, state="JobStatus == 2"):
        job, *_ = daemon.submit(shell_job("true", f'Iwd = "/"; {attributes}'))
        return job_id(daemon.wait_for(job, state))

    try:
        on_a = 'Requirements = TARGET.Name == "slot1@a"'
        client.set_user_priority("ann", factor=7, ceiling=3, floor=1)
        client.report_end(submit('AccountingGroup = "ann"'), exit_code=3)
        submit(f'AccountingGroup = "guest"; {on_a}')
        a_gang = 'MyType = "Gang"; Pack = { [ By = TARGET.Rack ] }; TerminationDelay = 2000000000'
        submit(f'{a_gang}; Name = "train"; Roles = {{ [ Name = "w"; Replicas = 3 ] }}')
        client.report_end("3.2", exit_code=0)
        client.hold("3.1")
        client.report_end("3.1", signal=15)
        submit(f'Name = "urgent"; {on_a}', 'IdleReason == "retirement"')
        submit(f'{a_gang}; Name = "wide"; Replicas = 3', "IdleReason =!= undefined")
        submit('JobStatus = 5; Environment = "A=1"; Share = 0.30000000000000004 * 1', "true")
        until(
            lambda: client.user_priorities(constraint='Name == "guest@example.org" && AccumulatedUsage > 0')
        )
        daemon.wait_for_cycle()
        listed = listings(client)
        back_up(daemon.state, directory / "backup.db")
    finally:
        daemon.stop()
    write("backup.db.gz", (directory / "backup.db").read_bytes())
    write("daemon.db.gz", (daemon.state / "state.db").read_bytes())
    write("listings.json.gz", listed)
    return stored_ads(daemon.state)


def next_cycle(world):
    queue = [ad.updated({"JobStatus": 2 if job in world.running else 1}) for job, ad in world.jobs.items()]
    memory = attrs.evolve(world.memory, in_flight=world.machine.in_flight())
    snapshot = Snapshot(world.machine.slot_ads(), queue, world.now + 60, seed=7, memory=memory)
    return snapshot, load_text(world.policy)


def scenarios():
    hour, short = {"AllowedExecuteDuration": 3600}, {"AllowedExecuteDuration": 600}
    for name, duration in (("undeclared", {}), ("declared", hour)):
        world = World(slots(6))
        world.submit(jobs("bob", 3, **duration))
        world.cycle()
        world.submit([gang("Replicas = 5")])
        yield f"reserving-behind-{name}-duration", *next_cycle(with_backfill(world, short))
        world.jobs = {job: ad for job, ad in world.jobs.items() if ad["Owner"] != "cy"}
        world.cycle(after=60)
        yield f"reserved-behind-{name}-duration", *next_cycle(with_backfill(world, short))

    world = World(racks(2, 4))
    roles = 'Roles = { [ Name = "ps" ], [ Name = "w"; Replicas = 3; MinAvailable = 2 ] }'
    world.submit([gang(roles + "; Pack = { [ By = TARGET.Rack ] }"), *jobs("bob", 3)])
    yield "gang-placed", *next_cycle(world)

    guards = "EVICTED_JOB_GUARANTEE = 3600\nMAX_EVICTIONS_PER_HOUR = 3\n"
    world = World([*slots(3, Rank=SPONSORED), pslot("slot1@p", 2, Rank=SPONSORED)], guards)
    world.submit(jobs("guest", 5))
    world.cycle()
    world.submit(jobs("sponsor", 1, 2))
    world.cycle(after=60)
    world.finish("2.0")
    world.cycle(after=60)
    world.submit(jobs("sponsor", 5, 3))
    yield "evictions-and-guards", *next_cycle(world)

    queue = [job for at in "ab" for job in jobs("ann", 2, GlobalJobId=f"{at}.example.org#1.0#1")]
    abilities = Abilities(evict=False, hold_room=False, merge_slots=False, matches_per_slot={"slot1@p": 3})
    yield "several-schedds", Snapshot([pslot("slot1@p", 8)], queue, NOW, abilities=abilities), load_text("")


def with_backfill(world, duration):
    """Adds jobs that would like the reserved slots, of which one declares its duration."""
    world.submit(jobs("cy", 2, 8) + jobs("cy", 1, 9, **duration))
    return world


def record_cycles():
    expected = {}

    def save(name, cycle):
        (DATA / f"{name}.cycle.gz").write_bytes(encoded(cycle))
        expected[name] = {"slots": texts(cycle.snapshot.slots), "jobs": texts(cycle.snapshot.jobs)}

    for number, (name, snapshot, policy) in enumerate(scenarios(), 1):
        plan = negotiate(snapshot, policy)
        idle = sorted(job for group in plan.unmatched for job in group.jobs)
        counts = (len(snapshot.slots), len(idle), len(plan.matches), len(plan.evictions))
        save(name, SavedCycle(Summary(number, plan.now, *counts), snapshot, policy, Decisions.of(plan)))
        expected[name]["replay"] = {
            "idle": idle,
            "reservations": [
                {"gang": it.gang, "slots": list(it.slots), "starts_by": it.starts_by}
                for it in plan.reservations
            ],
        }
        print(name, counts, expected[name]["replay"], len(snapshot.memory.setbacks))

    Path("site.conf").write_text(
        "PRIORITY_HALFLIFE = $ENV(HALF)\nLUCK = $RANDOM_INTEGER(1, 1000)\nNEGOTIATOR_PRE_JOB_RANK = $(LUCK)\n"
        "START = Memory > $ENV(HALF)\nMATLAB_LIMIT = 2\nwarning : a warning\n"
    )
    ads = [example(ClassAd).updated({"Name": name}) for name in "ab"]
    ads = [*ads, ClassAd('[ Name = "c"; Rank = Memory ]'), ClassAd('[ Name = "d"; Rank = Cpus ]')]
    summary = example(Summary)
    given = {"seed": 9, "abilities": example(Abilities), "memory": example(Memory)}
    snapshot = Snapshot(ads, ads[1:], summary.time, **given)
    policy = load("site.conf", environment={"HALF": "77"})
    save("every-field", SavedCycle(summary, snapshot, policy, example(Decisions)))
    write("cycles.json.gz", expected)


def record_surface(directory):
    state = unzipped("daemon.db.gz", directory / "state" / "state.db").parent
    daemon = Daemon(directory, POLICY, "--slots", write_slots(directory), state=state).start()
    os.environ["NEGOTIATOR_STATE"] = str(state)
    try:
        daemon.wait_for_cycle()
        found = {name: describe() for name, describe in surface.WITHOUT_A_DAEMON.items()}
        with chdir(directory):
            found["json outputs"] = surface.json_outputs(directory)
        found["metrics"] = surface.metrics(daemon)
    finally:
        daemon.stop()
    SURFACE.write_text(laid_out(found) + "\n")


def laid_out(value, indent=""):
    """A line for each thing that fits on one."""
    if not isinstance(value, dict) or len(json.dumps(value)) < 130:
        return json.dumps(value)
    inner = indent + " "
    lines = (f"{inner}{json.dumps(name)}: {laid_out(part, inner)}" for name, part in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chdir(name):
        scratch = Path(name)
        record_defaults()
        record_cycles()
        every_field, real = record_every_field(scratch / "every-field"), record_daemon(scratch / "daemon")
        write("ads.json.gz", {"every-field": every_field, "daemon": real})
        record_surface(scratch / "surface")
