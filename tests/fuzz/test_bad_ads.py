"""One bad ad among good ones never stops the good ones."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest

import classads
import negotiator
from classads.errors import InputError
from classads.formats.writing import write
from classads.parser import parse
from negotiator.api.errors import DaemonError
from negotiator.model.jobs import job_id
from policies.loading import load_text
from tests.fuzz.fuzzing import fuzz, strict_json

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # numpy's would reach the terminal

NOW = 1_800_000_000
POLICY = """
UID_DOMAIN = x
GROUP_NAMES = physics
GROUP_QUOTA_physics = 4
GROUP_ACCEPT_SURPLUS = true
ALLOW_PSLOT_PREEMPTION = true
PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio
LICENCE_LIMIT = 3
"""
KNOBS = [
    *("GROUP_QUOTA_physics", "GROUP_PRIO_FACTOR_physics", "DEFAULT_PRIO_FACTOR", "PRIORITY_HALFLIFE"),
    *("LICENCE_LIMIT", "SLOT_WEIGHT", "GUEST_MIN_SHARE", "EVICTED_JOB_GUARANTEE", "NEGOTIATOR_PRE_JOB_RANK"),
]
ODD_NUMBERS = [
    *("0", "-1", "0.5", "1e-320", "1e308", "-1e308", 'real("NaN")', 'real("INF")', '-real("INF")'),
    *(str(2**63 - 1), str(-(2**63) + 1), str(2**40)),
]
ODD_VALUES = [
    *ODD_NUMBERS,
    *("undefined", "error", "true", "false", "2"),
    *('""', '"4"', '"slot1@p"', '"a b, c:nan"', r'"\033[2J\n\377"', '"@"', '"."', "absTime(0)", "relTime(9)"),
    *("{}", "{ 1, 2 }", '{ "a", real("NaN"), -1, {} }', "{ [] }", "{ [ Name = 1; By = 2; Cpus = -1 ] }"),
    *("[]", "[ Replicas = -1 ]", "Cpus + RequestCpus + Rank + Requirements", "TARGET.Name", "time()"),
    f'regexp("(a+)+$", "{"a" * 40}!")',
]

_ROOM = (
    'Machine = "p"; Rack = "r"; Cpus = 2; Memory = 1024; Disk = 9999999; Requirements = TARGET.Lucky =!= true'
)
_CLAIM = f"""State = "Claimed"; Activity = "Busy"; RemoteUser = "old@x"; RemoteOwner = "old@x"; JobId = "9.0";
    Rank = TARGET.Owner == "ann"; CurrentRank = 0; JobStart = {NOW - 99}; MaxJobRetirementTime = 200"""
SLOTS = [
    f'[ Name = "slot1@p"; {_ROOM}; PartitionableSlot = true; TotalSlotCpus = 4; SlotID = 1; GPUs = 1 ]',
    f'[ Name = "slot1_1@p"; {_ROOM}; {_CLAIM}; DynamicSlot = true; SlotID = 1 ]',
    f'[ Name = "slot2@p"; {_ROOM}; {_CLAIM} ]',
    f'[ Name = "slot3@p"; {_ROOM}; State = "Unclaimed" ]',
    f'[ Name = "cloud"; {_ROOM}; MyType = "SlotTemplate"; MaxCount = 2 ]',
]
SLOT_NAMES = """
    Name Machine MyType Cpus Memory Disk GPUs TotalSlotCpus TotalSlotMemory TotalCpus SlotWeight Rank
    Requirements Start State Activity CurrentRank RemoteUser RemoteOwner AccountingGroup RemoteGroup JobId
    GlobalJobId JobStart TotalJobRunTime MaxJobRetirementTime RetirementTimeRemaining MachineMaxVacateTime
    PartitionableSlot DynamicSlot SlotID SlotType MachineResources ConsumptionPolicy ConsumptionCpus
    ChildCpus ChildRemoteUser ChildCurrentRank NumDynamicSlots ConcurrencyLimits NumaNodes AssignedNumaNode
    AssignedGPUs AvailableGPUs Rack EnteredCurrentState EnteredCurrentActivity LastHeardFrom MyCurrentTime
    LoadAvg Arch OpSys MaxCount SlotTemplate Offline ClassAdLifetime PreemptingUser PreemptingRank
""".split()  # noqa: SIM905

_WANTS = """Cmd = "/bin/true"; QDate = 100; SimulatedRuntime = 60; RequestMemory = 10; RequestDisk = 1;
    Requirements = true"""
JOBS = [
    f'[ ClusterId = 1; ProcId = 0; Owner = "ann"; {_WANTS}; RequestCpus = 3 ]',
    f'[ ClusterId = 2; ProcId = 0; Owner = "bob"; {_WANTS}; AccountingGroup = "physics.bob" ]',
    f'[ ClusterId = 3; MyType = "Gang"; Name = "g"; Owner = "ann"; {_WANTS}; Replicas = 2 ]',
    f'[ ClusterId = 4; ProcId = 0; Owner = "cy"; {_WANTS}; GangName = "h"; GangSize = 1 ]',
    f'[ ClusterId = 9; ProcId = 0; Owner = "old"; {_WANTS}; JobStatus = 2; RemoteHost = "slot2@p" ]',
]
JOB_NAMES = """
    ClusterId ProcId Owner User MyType Name JobStatus JobPrio QDate RequestCpus RequestMemory RequestDisk
    RequestGpus RequestOdd Requirements Rank AccountingGroup AcctGroup VO NiceUser ConcurrencyLimits
    GlobalJobId Cmd Arguments Environment Iwd ImageSize MemoryUsage RemoteWallClockTime RemoteHost
    JobCurrentStartDate ShadowBday EnteredCurrentStatus JobBatchName JobUniverse SimulatedRuntime
    SimulatedVacateTime AllowedExecuteDuration MaxJobRetirementTime JobMaxVacateTime NumVacates NumJobStarts
    PeriodicHold PeriodicRemove TimerRemove Gang GangName GangSize GangRole GangIndex Roles Replicas
    MinAvailable Pack Spread StartsAfter Ready ScheduleTimeout TerminationDelay MinReplicas MaxReplicas
    DesiredReplicas NumaPolicy NumaResources PriorityClassName PriorityClassValue MaxRestarts
""".split()  # noqa: SIM905
_NUMERIC = re.compile("Cpus|Memory|Disk|G[Pp][Uu]s$|Weight|Rank|Time|time|Date|Prio$|Start$|Entered|Duration")

# These two fit only each other, whatever the rest do.
LUCKY_SLOT = classads.ClassAd("""[ Name = "lucky@l"; Cpus = 1; Memory = 1024; Disk = 9999999; Lucky = true;
    Requirements = TARGET.Lucky ]""")
LUCKY_JOB = classads.ClassAd(f"""[ ClusterId = 77; ProcId = 0; Owner = "lu"; {_WANTS}; RequestCpus = 1;
    Lucky = true; Requirements = TARGET.Lucky ]""")


class Pool:
    """The good ads, and a bad one in the place of one of them or beside it, with the same name or id."""

    def __init__(self, rng):
        self.slots, self.jobs = list(map(classads.ClassAd, SLOTS)), list(map(classads.ClassAd, JOBS))
        ads, names = rng.choice([(self.slots, SLOT_NAMES), (self.jobs, JOB_NAMES)])
        at = rng.randrange(len(ads))
        values = rng.choice([ODD_VALUES, ODD_NUMBERS, [rng.choice(ODD_NUMBERS)]])
        numeric = [name for name in names if _NUMERIC.search(name)]
        chosen = rng.sample(names if values is ODD_VALUES else numeric, rng.choice([1, 4, 12]))
        self.changes = {name: rng.choice(values) for name in chosen}
        self.missing = rng.sample(list(ads[at]), rng.choice([0, 0, 1]))
        bad = ads[at].updated({name: parse(text) for name, text in self.changes.items()})
        is_twin = rng.random() < 0.2
        self.origin = f"{'a twin of ' * is_twin}{'slot' if ads is self.slots else 'job'} {at}"
        ads[at : at + (not is_twin)] = [bad.without(*self.missing)]
        self.slots.append(LUCKY_SLOT)
        self.jobs.append(LUCKY_JOB)
        self.stock = rng.random() < 0.3

    def __repr__(self):
        return f"{self.origin} with {self.changes}, without {self.missing}, stock={self.stock}"

    def save(self):
        Path("slots").write_text(write(self.slots, "new"), errors="surrogateescape")
        Path("jobs").write_text(write(self.jobs, "new"), errors="surrogateescape")
        Path("policy").write_text(POLICY)
        return "--slots slots --policy policy" + " --stock" * self.stock


def answer(cli, line, statuses=(0,)):
    status, out, err = cli(line)
    assert status in statuses, f"{line}: {err}"
    assert all(char.isprintable() or char == "\n" for char in out + err), f"{line}: {out}{err}"
    return strict_json(out) if out and "-json" in line else out


def test_a_cycle():
    policy = load_text(POLICY)

    def use(pool):
        plan = negotiator.negotiate(negotiator.Snapshot(pool.slots, pool.jobs, now=NOW), policy)
        assert "lucky@l" in [match.slot for match in plan.matches]

    fuzz(80, Pool, use, refusal=())


@pytest.mark.parametrize("amount", ODD_NUMBERS)
def test_a_cycle_with_odd_amounts_on_many_slots(amount):
    odd = {"Cpus": parse(amount), "Memory": parse(amount)}
    slots = [classads.ClassAd(text) for text in SLOTS]
    for bad in (slots[:1], slots[1:]):
        pool = [slot.updated(odd) if slot in bad else slot for slot in slots]
        snapshot = negotiator.Snapshot(
            [*pool, LUCKY_SLOT], [*map(classads.ClassAd, JOBS), LUCKY_JOB], now=NOW
        )
        plan = negotiator.negotiate(snapshot, load_text(POLICY))
        assert "lucky@l" in [match.slot for match in plan.matches]


def test_a_cycle_with_odd_priorities_and_knobs(cli):
    def make(rng):
        def some(names):
            numbers = [1e-320, 1e-9, 0.5, 3, 2**31 - 1, 2**63, 1e308]
            return {name: rng.choice(numbers) for name in rng.sample(names, 2)}

        users = rng.sample(["ann@x", "physics.bob@x", "old@x", "lu@x"], 2)
        accounts = {user: some(["priority", "factor", "floor", "ceiling"]) for user in users}
        return Pool(rng), accounts, some(KNOBS) if rng.random() < 0.5 else {}

    def use(case):
        pool, accounts, knobs = case
        Path("accounts").write_text(json.dumps(accounts))
        Path("knobs").write_text("".join(f"{name} = {value}\n" for name, value in knobs.items()))
        answer(cli, f"match --jobs jobs {pool.save()} --policy knobs --priorities accounts --json", (0, 2))

    fuzz(15, make, use, refusal=())


def test_a_snapshot_refuses_what_is_no_list_of_ads():
    for slots in ("slots.ads", LUCKY_SLOT, [{"Name": "s"}]):
        with pytest.raises(TypeError, match="lists of ClassAds"):
            negotiator.Snapshot(slots, [], now=NOW)


def test_commands_on_files(cli):
    def use(pool):
        files = f"{pool.save()} --now {NOW}"
        for form in ("", "--json"):
            answer(cli, f"match --jobs jobs {files} {form}")
        for name in ("77.0", "slot1@p", "1.0", "3"):
            answer(cli, f"why {name} --jobs jobs {files} --json", (0,) if name == "77.0" else (0, 1, 2))
        answer(cli, f"admit jobs {files} --json", (0, 1, 2))
        answer(cli, f"site {files.replace('--stock', '')} --json")

    fuzz(5, Pool, use, refusal=())


def test_an_infinite_amount_is_null_in_json(cli):
    Path("slots").write_text(str(LUCKY_SLOT.updated({"Cpus": parse('real("INF")')})))
    Path("jobs").write_text(str(LUCKY_JOB))
    for line in ("match --jobs jobs", "why lucky@l", "why 77 --jobs jobs", "site"):
        assert answer(cli, f"{line} --slots slots --json")


def test_an_infinite_rank_does_not_outrank_itself(cli):
    Path("slots").write_text(str(classads.ClassAd(SLOTS[0]).updated({"Rank": parse('real("INF")')})))
    Path("jobs").write_text(JOBS[0] + JOBS[0].replace("ProcId = 0", "ProcId = 1"))
    Path("policy").write_text("ALLOW_PSLOT_PREEMPTION = true")
    (run,) = answer(cli, "simulate --workload jobs --slots slots --policy policy --json")["runs"]
    assert (run["completed"], run["evictions"]) == (2, 0)


def test_a_simulation(cli):
    def use(pool):
        answer(cli, f"simulate --workload jobs {pool.save()} --report report.html --json", (0, 2))

    fuzz(6, Pool, use, refusal=())


QUERIES = (
    *(
        "q -all",
        "q -all -nobatch",
        "q -all -run",
        "q -all -idle",
        "q -all -json",
        "status",
        "status -compact",
    ),
    *("status -claimed", "status -json", "userprio -all", "userprio -json", "gangs", "gangs -json"),
    *("matches", "matches -json", "evictions", "evictions -json", "history", "site -json"),
)


def test_the_daemon(cli, start_daemon, tmp_path):
    (tmp_path / "lucky").write_text(str(LUCKY_SLOT))
    daemon = cli.use(start_daemon(POLICY, "--slots", tmp_path / "lucky", "--admission", "warn"))
    client = daemon.client

    def use(pools):
        for pool in pools:
            for job in client.jobs(constraint="isString(RemoteHost)"):
                with suppress(DaemonError):  # it may have been evicted meanwhile
                    client.report_end(job_id(job), exit_code=0)
            for send, ads in ((client.advertise, pool.slots[:-1]), (client.submit, pool.jobs[:-1])):
                for ad in ads:
                    with suppress(InputError, DaemonError):
                        send([ad])
            daemon.wait_for_cycle()
        for query in QUERIES:
            answer(cli, query)
        cli("rm -all")

    fuzz(1, lambda rng: [Pool(rng) for _ in range(4)], use, refusal=())
    (job,) = daemon.client.submit([LUCKY_JOB])
    daemon.wait_for(job, 'RemoteHost == "lucky@l"')
