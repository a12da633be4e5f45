"""Random small pools, policies and workloads, in which jobs contend for slots."""

from random import Random

from classads.ad import ClassAd
from classads.parser import parse
from tests.cycle.scenario import pslot, slot
from tests.simulation.scenario import job

POOLS = (
    "NUM_CPUS = 4\nNUM_SLOTS_TYPE_1 = 4",
    "NUM_CPUS = 6\nMEMORY = 6000",
    "NUM_CPUS = 12\nMEMORY = 9000\nNUM_SLOTS_TYPE_1 = 12",
    "NUM_CPUS = 9\nMEMORY = 9000\nSLOT_TYPE_1 = 1/3\nSLOT_TYPE_1_PARTITIONABLE = true\nNUM_SLOTS_TYPE_1 = 3",
    "NUM_CPUS = 7\nSLOT_TYPE_1 = cpus=3\nNUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_2 = cpus=1\nNUM_SLOTS_TYPE_2 = 4",
    "NUM_CPUS = 8\nMEMORY = 8000\nSLOT_TYPE_1 = 1/2\nSLOT_TYPE_1_PARTITIONABLE = true\n"
    "NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_2 = 1/4\nNUM_SLOTS_TYPE_2 = 2",
)
_BY_PRIORITY = "PRIORITY_HALFLIFE = 600\nPREEMPTION_REQUIREMENTS = "
_GROUPS = "GROUP_NAMES = big, big.sub, small\nGROUP_QUOTA_big = 3\nGROUP_QUOTA_big.sub = 1\n"
# Each row has the chance that one of its settings is used.
SETTINGS = (
    (
        0.65,
        "use POLICY : SponsorFirst(cms)",
        'RANK = TARGET.Owner == "cms"',
        'RANK = (TARGET.Owner == "cms") * 2 + (TARGET.Owner == "bio")\nALLOW_PSLOT_PREEMPTION = true',
        'RANK = TARGET.Owner == "cms" && (TotalJobRunTime ?: 1000) > 300',
        "RANK = time() - TARGET.QDate > 900",
        "RANK = (TARGET.Class ?: 0) * (SlotID % 2)\nALLOW_PSLOT_PREEMPTION = true",
    ),
    (
        0.35,
        _BY_PRIORITY + "RemoteUserPrio > 1.2 * SubmitterUserPrio",
        _BY_PRIORITY + "time() - JobStart > 200",
        _BY_PRIORITY + "RemoteGroup =!= SubmitterGroup",
        _BY_PRIORITY + "RemoteUserResourcesInUse > SubmitterUserResourcesInUse + 1",
    ),
    (
        0.35,
        "use POLICY : DelayedGuestStart(200)",
        "START = time() % 900 < 600",
        "START = TARGET.RequestMemory < 1500 || SlotID == 1",
        'START = Cpus < 3 || TARGET.Owner != "d0"',
        'START = TARGET["Class"] =!= 1 || SlotID == 1',
        "START = (TotalJobRunTime ?: 1000) > 200",
    ),
    (
        0.3,
        "MAXJOBRETIREMENTTIME = 300",
        "MAXJOBRETIREMENTTIME = 400\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true",
        "PREEMPT = time() - JobStart > 500 && TARGET.NumJobStarts == 0",
    ),
    (0.15, "MAX_EVICTIONS_PER_HOUR = 4"),
    (0.15, "EVICTED_JOB_GUARANTEE = 300"),
    (0.15, "GUEST_MIN_SHARE = 0.3"),
    (
        0.3,
        _GROUPS + "GROUP_QUOTA_small = 1",
        _GROUPS + "GROUP_QUOTA_DYNAMIC_small = 0.5\nGROUP_ACCEPT_SURPLUS = true",
        _GROUPS + "GROUP_QUOTA_small = 1\nGROUP_AUTOREGROUP = true\nGROUP_QUOTA_ROUND_ROBIN_RATE = 1",
    ),
    (
        0.3,
        "use POLICY : Spread",
        "PREEMPTION_RANK = -TotalJobRunTime",
        "NEGOTIATOR_PRE_JOB_RANK = 0\nNEGOTIATOR_POST_JOB_RANK = 0",
        "NEGOTIATOR_POST_JOB_RANK = EnteredCurrentState",
        "NEGOTIATOR_POST_JOB_RANK = RetirementTimeRemaining - (TotalClaimRunTime ?: 0)",
    ),
    (
        0.3,
        "NEGOTIATOR_CORRECTIONS = none",
        "NEGOTIATOR_CORRECTIONS = fill-slots",
        "NEGOTIATOR_CORRECTIONS = fill-slots, settle",
        "NEGOTIATOR_CORRECTIONS = no-stranding, true-quotas",
    ),
    (0.4, "NEGOTIATOR_CYCLE_DELAY = 120", "NEGOTIATOR_CYCLE_DELAY = 400"),
    (0.5, "RESERVATION_MAX_COUNT = 0", "LICENSE_LIMIT = 2", "LICENSE_LIMIT = 3"),
    (
        0.25,
        "NEGOTIATOR_CONSIDER_PREEMPTION = false",
        "NEGOTIATOR_IGNORE_USER_PRIORITIES = true",
        "NEGOTIATOR_USE_WEIGHTED_DEMAND = false",
        "NEGOTIATOR_MATCHLIST_CACHING = false",
        "NEGOTIATOR_DEPTH_FIRST = true",
        "USE_GLOBAL_JOB_PRIOS = true",
        "SLOT_WEIGHT = Cpus + Memory / 1024",
        "FORCE_NEGOTIATOR_SLOT_WEIGHT = true",
    ),
)
JOB_ATTRIBUTES = (
    ("RequestCpus = 2", "RequestCpus = 3", "RequestCpus = 0.5", "RequestCpus = 0.3"),
    ("RequestMemory = 700", "RequestMemory = 1800", "RequestMemory = max({500, TARGET.Memory / 3})"),
    ('AccountingGroup = "big.ann"', 'AccountingGroup = "big.sub.bob"', 'AccountingGroup = "small.eve"'),
    ("RequestGPUs = 1", "RequestGPUs = 1; RequireGPUs = Capability > 7"),
    ("JobPrio = 1", "JobPrio = -1"),
    ("Class = 1", "Class = 2"),
    ('ConcurrencyLimits = "license"', 'ConcurrencyLimits = "license:2"'),
    ("SimulatedVacateTime = 100", "MaxJobRetirementTime = 0", "AllowedExecuteDuration = 2000"),
    ("Rank = TARGET.SlotID", "Rank = -TARGET.Memory", "Requirements = TARGET.SlotID != 2"),
)


def contended(seed: int, jobs: int = 30) -> tuple[str, list[ClassAd]]:
    """A policy that also defines the pool, and a workload of which many jobs arrive together."""
    dice = Random(seed)
    settings = [dice.choice(choices) for chance, *choices in SETTINGS if dice.random() < chance]
    varied = [choices for choices in JOB_ATTRIBUTES if dice.random() < 0.35]
    ads = []
    while len(ads) < jobs:
        owner, at = dice.choice(("d0", "d0", "cms", "bio", "ml")), dice.randrange(2000)
        for _ in range(dice.choice((1, 1, 2, 5))):
            more = "; ".join(dice.choice(choices) for choices in varied if dice.random() < 0.4)
            ads.append(job(owner, at, dice.choice((300, 600, dice.randrange(100, 1500))), more))
    return "\n".join([dice.choice(POOLS), *settings]), ads


def machines(seed: int) -> list[ClassAd]:
    """Slot ads as a collector might give them, some of them alike."""
    dice = Random(seed)
    devices = {"GPUs": 2, "AvailableGPUs": parse("{[Capability = 7], [Capability = 8]}")}
    extras = ({}, {"GPUs": 2}, {"PslotRollupInformation": True}, {"KFlops": 2000}, devices)
    kinds = [
        (dice.choice((slot, pslot, pslot)), dice.choice((1, 2, 4)), dice.choice(extras)) for _ in range(2)
    ]
    chosen = (dice.choice(kinds) for _ in range(dice.choice((2, 4, 12))))
    return [make(f"slot1@n{at:02}", cpus, SlotID=1, **more) for at, (make, cpus, more) in enumerate(chosen)]
