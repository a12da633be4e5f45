"""The pools that are timed: the shapes of `make-pool`, and variations on them that could hide a cliff."""

import gzip
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from itertools import count, cycle, islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from tests.benchmarks.private_daemons import read_ads
from tests.shared import SHARED

HERE = Path(__file__).parent
OSPOOL_SLOTS = SHARED / "real" / "ads" / "ospool-2026-slots.ads.gz"
_OSPOOL_RECORDED_AT = 1783286400
OSPOOL_SIZE, _OSPOOL_IDLE_JOBS = 45_609, 255_445  # from its own Negotiator ad


class Shape(NamedTuple):
    title: str
    arguments: tuple[str, ...]
    vary: Callable[[Path], None] | None = None
    policy: str = ""
    peer_arguments: tuple[str, ...] = ()
    peer_can_run_it: bool = True
    jobs_per_slot: float = 3
    loading: tuple[str, ...] = ()  # options of `time_pool`


def make(shape, slots, folder):
    sizes = ["--slots", str(slots), "--jobs", str(round(shape.jobs_per_slot * slots))]
    subprocess.run(
        [sys.executable, HERE / "make-pool", *shape.arguments, *sizes, "--out", folder], check=True
    )
    if shape.vary:
        shape.vary(folder)
    with (folder / "policy.conf").open("a") as policy:
        policy.write(shape.policy)


def made_at(folder):
    return int(re.search(r"now (\d+)", (folder / "policy.conf").read_text())[1])


def _rewrite(path, name, change, most=0):
    """Replace an attribute's text by `change(text, how many came before)`."""
    numbers = count()

    def line(found):
        return f"{name} = {change(found[1], next(numbers))}"

    path.write_text(re.sub(rf"^{name} = (.*)", line, path.read_text(), count=most, flags=re.MULTILINE))


def _ospool_slots(folder):
    rng, now = Random(1), made_at(folder)
    wanted = (folder / "slots.ads").read_text().count("\n\n")
    originals = gzip.decompress(OSPOOL_SLOTS.read_bytes()).decode().strip().split("\n\n")
    with (folder / "slots.ads").open("w") as out:
        for number, text in enumerate(islice(cycle(originals), wanted)):
            ad = dict(line.split(" = ", 1) for line in text.splitlines())
            host = f"127.1.{number >> 8}.{number & 255}"
            ad |= {"Name": f'"slot1@{host}"', "Machine": f'"{host}"'}
            ad["MyAddress"] = ad["StartdIpAddr"] = f'"<{host}:9700?addrs={host}-9700&noUDP>"'
            later = now - _OSPOOL_RECORDED_AT + rng.randrange(3600)
            for name in ad.keys() & {"GLIDEIN_ToRetire", "GLIDEIN_ToDie", "EnteredCurrentState"}:
                ad[name] = int(ad[name]) + later
            for name, most in (("Cpus", 8), ("Memory", 16_000), ("Disk", 30_000_000)):
                ad[name] = int(ad[name]) + rng.randrange(most)
            ad["LastHeardFrom"] = now
            out.writelines([*(f"{name} = {value}\n" for name, value in ad.items()), "\n"])
    _name_projects(folder)


def _widened_to_ospool_slots(folder):
    """Each slot gets the attributes and rules of a real one, and keeps its own name, size and claim."""
    rules = ("Start", "Requirements", "WithinResourceLimits", "Rank")
    of_claims = re.compile(r"Child|Remote|AccountingGroup|ConcurrencyLimits|Preempting|LastHeardFrom")
    real = defaultdict(list)
    for ad in read_ads(gzip.decompress(OSPOOL_SLOTS.read_bytes()).decode().splitlines()):
        real[ad["SlotType"]].append({name: text for name, text in ad.items() if not of_claims.match(name)})
    with (folder / "slots.ads").open() as narrow, (folder / "wide.ads").open("w") as out:
        for own in read_ads(narrow):
            ad = Random(own["Machine"]).choice(real[own["SlotType"]])
            lines = {name.lower(): f"{name} = {text}\n" for name, text in (*ad.items(), *own.items())}
            lines |= {name.lower(): f"{name} = {ad[name]}\n" for name in rules if name in ad}
            out.writelines([*lines.values(), "\n"])
    (folder / "wide.ads").replace(folder / "slots.ads")
    _name_projects(folder)


def _name_projects(folder):
    _rewrite(folder / "jobs.ads", "Owner", lambda owner, _: f"{owner}\nProjectName = {owner}")


def _different_jobs(folder):
    _rewrite(folder / "jobs.ads", "RequestMemory", lambda memory, number: int(memory) + number % 173)
    _rewrite(folder / "jobs.ads", "RequestDisk", lambda disk, number: int(disk) + number)


def _different_starts(folder):
    rng = Random(1)

    def start(text, number):
        clauses = (
            f"TARGET.RequestDisk != {number}",
            f'TARGET.Owner != "user{number:03}"',
            f"TARGET.ImageSize < {100_000 + number}",
            f"(TARGET.RequestCpus < {2 + number % 16} || Memory > {number})",
            f'!regexp("^banned{number}$", TARGET.Owner)',
        )
        return " && ".join([text, *rng.sample(clauses, rng.randint(1, 3))])

    _rewrite(folder / "slots.ads", "Start", start)


def _weighed_by_memory(folder):
    _rewrite(folder / "slots.ads", "SlotWeight", lambda *_: "Cpus + Memory / 4096.0")


def _limits_by_site(folder):
    limits = 'ConcurrencyLimits = strcat("site.", TARGET.GLIDEIN_Site)'
    _rewrite(folder / "jobs.ads", "Owner", lambda owner, _: f"{owner}\n{limits}")


def _runaway_expressions(folder):
    """One slot and one job whose requirements double thirty times, after reading the other side."""

    def runaway(read):
        halves = "".join(f"\nHalf{n} = Half{n + 1} + Half{n + 1}" for n in range(30))
        return lambda *_: f"{read} >= 0 && Half0 > 0{halves}\nHalf30 = {read}"

    _rewrite(folder / "slots.ads", "Requirements", runaway("TARGET.RequestDisk"), most=1)
    _rewrite(folder / "jobs.ads", "Requirements", runaway("TARGET.Disk"), most=1)


_CONSUMING = ("campus", "--consumption-policy")
_IN_USE = """
PREEMPTION_REQUIREMENTS = RemoteUserResourcesInUse > 1.2 * SubmitterUserResourcesInUse
PREEMPTION_RANK = RemoteUserResourcesInUse - TotalJobRunTime / 3600.0
NEGOTIATOR_POST_JOB_RANK = KFlops / (1000.0 + SubmitterUserResourcesInUse)
PREEMPTION_REQUIREMENTS_STABLE = false
PREEMPTION_RANK_STABLE = false
"""
_MERGING = """
NEGOTIATOR_CONSIDER_PREEMPTION = true
ALLOW_PSLOT_PREEMPTION = true
PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio
"""

GOALS = {
    "grid": Shape("grid", ("grid",)),
    "contended": Shape("contended", ("contended",)),
    "consuming": Shape("campus, consumption policy", _CONSUMING),
    "campus": Shape("campus", ("campus",), peer_arguments=("--set", "NEGOTIATOR_IGNORE_JOB_RANKS=true")),
}
CLIFFS = {
    "ospool": Shape("OSPool slots of 550 attributes", ("campus",), _ospool_slots),
    "jobs": Shape("every job different", ("campus",), _different_jobs),
    "starts": Shape("every START different", ("grid",), _different_starts),
    "submitters": Shape("1,000 submitters", ("grid", "--users", "1000")),
    "in-use": Shape("rules that read ...InUse", ("contended",), policy=_IN_USE),
    "merging": Shape("ALLOW_PSLOT_PREEMPTION", ("campus", "--claimed", "0.9"), policy=_MERGING),
    "weights": Shape("SlotWeight of CPUs and memory", _CONSUMING, _weighed_by_memory),
    "limits": Shape(
        "concurrency limits by site",
        ("grid",),
        _limits_by_site,
        "CONCURRENCY_LIMIT_DEFAULT_site = 40\n",
        peer_can_run_it=False,  # 25.14.1 aborts with std::bad_alloc
    ),
    "runaway": Shape("two ads at the work limit", ("grid",), _runaway_expressions, peer_can_run_it=False),
}
_FULL = Shape("full", ("full",), jobs_per_slot=_OSPOOL_IDLE_JOBS / OSPOOL_SIZE)
_PREEMPTING = """
NEGOTIATOR_CONSIDER_PREEMPTION = true
PREEMPTION_REQUIREMENTS = (time() - EnteredCurrentState) > 8 * 3600 && RemoteUserPrio > 10 * SubmitterUserPrio
"""
FULL_VARIANTS = {
    "wide": _FULL._replace(title="full, OSPool slots of 550 attributes", vary=_widened_to_ospool_slots),
    "preempting": _FULL._replace(title="full, preemption on", policy=_PREEMPTING),
    "schedds": _FULL._replace(title="full, 15 schedds", loading=("--schedds=15",)),
}
SHAPES = {
    **GOALS,
    **CLIFFS,
    **FULL_VARIANTS,
    "full": _FULL,
    "deep": _FULL._replace(title="full, ten times the idle jobs", loading=("--copies=10",)),
    "large": _FULL._replace(title="full, five jobs a slot", jobs_per_slot=1.25, loading=("--copies=4",)),
    "huge": Shape("campus", ("campus",), peer_can_run_it=False, jobs_per_slot=5),
}
