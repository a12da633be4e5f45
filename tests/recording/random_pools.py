"""Records what condor_negotiator decides on seeded random pools, for tests/cycle/test_random_pools.py.

usage (as root, with HTCondor installed): python -m tests.recording.random_pools FOLDER COUNT

The pools avoid ties, which HTCondor breaks by accident: speeds, priorities and quotas all differ.
A pool that FOLDER already has an answer for is not recorded again.
"""

import gzip
import json
import subprocess
import sys
from pathlib import Path
from random import Random

from tests.shared import DATA

NOW = 1798174800
USERS = ("alice", "bob", "carol", "dave")
RESOURCES = ("Cpus", "Memory", "Disk")
FITS = "TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory"
STARTS = ("true",) * 5 + (
    'TARGET.VO =!= "cms"',
    "TARGET.RequestCpus < 4",
    "time() - EnteredCurrentState > 600",
)
WANTS = ("true",) * 4 + (
    'TARGET.Site == "a"',
    "TARGET.HasAvx",
    'TARGET.Site != "b" || TARGET.HasAvx =?= true',
)
RULES = (
    "true",
    "RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2",
    "RemoteUserPrio > SubmitterUserPrio && time() - EnteredCurrentState > 600",
)


class Pool:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.knobs, self.slots, self.jobs = {}, [], []
        self.speeds = random.sample(range(100_000, 200_000, 100), 200)
        self.groups = self._groups() if self.chance(0.45) else []
        self.submitters = [
            (user, random.choice([*self.groups, None] if self.groups else [None])) for user in USERS
        ]
        self.limits = ["db", "db:2", "web.a", "db,web.b"] if self.chance(0.25) else []
        self.sponsors = self.chance(0.4)
        self._policy()
        kinds = random.choice(["s", "s", "ssp", "p", "sc", "spc"])
        busy, sizes = random.choice([0, 0.3, 0.6, 1]), random.choice([[1], [1, 1, 2, 4]])
        for number in range(random.randint(3, 22 if kinds == "s" else 8)):
            self._machine(f"m{number}", random.choice(kinds), busy, sizes)
        for cluster in range(1, random.randint(3, 8)):
            self._cluster(cluster, sizes if kinds == "s" else [1, 1, 2, 3])

    def chance(self, probability):
        return self.random.random() < probability

    def files(self):
        priorities = self.random.sample(range(100, 900), len(USERS))
        accounts = {}
        for submitter, priority in zip(self.submitters, priorities, strict=True):
            account = accounts[charged_name(*submitter)] = {"priority": priority / 97, "factor": 1000}
            for bound in ("ceiling", "floor"):
                if self.chance(0.1):
                    account[bound] = self.random.randint(1, 6)
        return {
            "slots.ads": long_form(self.slots),
            "jobs.ads": long_form(self.jobs),
            "policy.conf": "".join(f"{name} = {value}\n" for name, value in self.knobs.items()),
            "priorities.json": json.dumps(accounts),
        }

    def _groups(self):
        random = self.random
        names = random.choice([["a", "b"], ["a", "b", "c"], ["a", "a.x", "a.y", "b"]])
        self.knobs["GROUP_NAMES"] = ", ".join(names)
        for name, size in zip(names, random.sample(range(2, 12), len(names)), strict=True):
            if self.chance(0.5):
                self.knobs[f"GROUP_QUOTA_{name}"] = size
            else:
                self.knobs[f"GROUP_QUOTA_DYNAMIC_{name}"] = round(size * 0.0537, 4)
            if self.chance(0.5):
                self.knobs[f"GROUP_ACCEPT_SURPLUS_{name}"] = "true"
            elif self.chance(0.2):
                self.knobs[f"GROUP_AUTOREGROUP_{name}"] = "true"
        # Groups that hold nothing would tie in the default order.
        by_name = " + ".join(f'{place} * (AccountingGroup == "{name}")' for place, name in enumerate(names))
        self.knobs["GROUP_SORT_EXPR"] = (
            'ifThenElse(AccountingGroup =?= "<none>", 3.4e38,'
            f" GroupResourcesInUse / (GroupQuota + 0.01) + 0.0001 * ({by_name}))"
        )
        return names

    def _policy(self):
        choices = {
            "PREEMPTION_REQUIREMENTS": (0.5, self.random.choice(RULES)),
            "NEGOTIATOR_CONSIDER_PREEMPTION": (0.2, "false"),
            "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION": (0.15, "true"),
            "ALLOW_PSLOT_PREEMPTION": (0.25, "true"),
            "NEGOTIATOR_PRE_JOB_RANK": (0.25, self.random.choice(["0", "Cpus", "RemoteUser =?= undefined"])),
            "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": (0.25, "false"),
            "GROUP_QUOTA_ROUND_ROBIN_RATE": (0.1, "2"),
            "NEGOTIATOR_SLOT_CONSTRAINT": (0.05, 'Site != "c"'),
        }
        self.knobs |= {name: value for name, (odds, value) in choices.items() if self.chance(odds)}
        self.knobs["NEGOTIATOR_POST_JOB_RANK"] = "KFlops"
        if self.limits:
            self.knobs |= {"DB_LIMIT": self.random.randint(2, 6), "CONCURRENCY_LIMIT_DEFAULT_web": 3}

    def _machine(self, machine, kind, busy, sizes):
        random = self.random
        common = {
            "MyType": '"Machine"',
            "Machine": f'"{machine}"',
            "SlotID": 1,
            "Site": f'"{random.choice("abc")}"',
            "Disk": 10_000_000,
            "SlotWeight": "Cpus",
            "EnteredCurrentState": NOW - random.choice([100, 5000]),
            "Requirements": f"({random.choice(STARTS)}) && {FITS}",
            "Rank": f'TARGET.VO =?= "{random.choice(["cms", "ligo"])}"' if self.sponsors else 0,
        } | ({"HasAvx": "true"} if self.chance(0.6) else {})
        if kind == "s":
            self.slots.append(self._slot(common, f"slot1@{machine}", random.choice(sizes), self.chance(busy)))
            return
        common["PslotRollupInformation"] = "true"  # a startd puts it in parents and children alike
        children = [
            self._slot(common | {"DynamicSlot": "true"}, f"slot1_{n}@{machine}", random.choice([1, 2]), True)
            for n in range(1, 1 + sum(self.chance(busy) for _ in range(3)))
        ]
        parent = self._slot(common, f"slot1@{machine}", random.choice([0, 1, 2, 4, 8]), False)
        parent |= {"PartitionableSlot": "true", "MachineResources": '"Cpus Memory Disk"'}
        if kind == "c":
            parent |= {f"Consumption{name}": f"quantize(TARGET.Request{name},{{1}})" for name in RESOURCES}
            parent["Cpus"] = max(parent["Cpus"], 1)
        if children:
            parent["NumDynamicSlots"] = len(children)
            for name in ("Name", "State", "RemoteUser", "CurrentRank", "RetirementTimeRemaining", *RESOURCES):
                parent[f"Child{name}"] = "{" + ",".join(str(child[name]) for child in children) + "}"
        self.slots += [parent, *children]

    def _slot(self, common, name, cpus, claimed):
        slot = common | {
            "Name": f'"{name}"',
            "Cpus": cpus,
            "Memory": 2048 * cpus,
            "KFlops": self.speeds.pop(),
        }
        if not claimed:
            return slot | {"State": '"Unclaimed"', "Activity": '"Idle"', "CurrentRank": 0}
        user, group = self.random.choice(self.submitters)
        slot |= {"State": '"Claimed"', "Activity": '"Busy"'}
        slot |= dict.fromkeys(("RemoteUser", "RemoteOwner"), f'"{user}@example.org"')
        slot["CurrentRank"] = int(self.sponsors and self.chance(0.3))
        slot["RetirementTimeRemaining"] = 900 * self.chance(0.2)
        if group:
            slot["AccountingGroup"] = f'"{charged_name(user, group)}"'
        if self.limits and self.chance(0.2):
            slot["ConcurrencyLimits"] = '"db"'
        return slot

    def _cluster(self, cluster, sizes):
        random = self.random
        user, group = random.choice(self.submitters)
        job = {
            "MyType": '"Job"',
            "ClusterId": cluster,
            "Owner": f'"{user}"',
            "User": f'"{user}@example.org"',
            "JobStatus": 1,
            "JobUniverse": 5,
            "JobPrio": random.choice([0, 0, 0, 5]),
            "VO": f'"{random.choice(["cms", "ligo", "dune"])}"',
            "RequestCpus": random.choice(sizes),
            "RequestMemory": random.choice([1024, 1024, 2048, 3072]),
            "RequestDisk": 1024,
            "Requirements": random.choice(WANTS),
            "Rank": random.choice([0, 0, "TARGET.Memory", '(TARGET.Site == "c")']),
        }
        if group:
            job |= {
                "AcctGroup": f'"{group}"',
                "AcctGroupUser": f'"{user}"',
                "AccountingGroup": f'"{group}.{user}"',
            }
        if self.limits and self.chance(0.5):
            job["ConcurrencyLimits"] = f'"{random.choice(self.limits)}"'
        self.jobs += [job | {"ProcId": proc} for proc in range(random.randint(1, 6))]


def charged_name(user, group):
    return f"{group}.{user}@example.org" if group else f"{user}@example.org"


def long_form(ads):
    return "\n".join("".join(f"{name} = {value}\n" for name, value in ad.items()) for ad in ads)


def is_recorded(folder):
    return (folder / "expected.json").exists() and "matches" in (folder / "expected.json").read_text()


def main(scratch, count):
    folders = [scratch / f"random-{seed:03}" for seed in range(count)]
    missing = {seed: folder for seed, folder in enumerate(folders) if not is_recorded(folder)}
    for seed, folder in missing.items():
        folder.mkdir(parents=True, exist_ok=True)
        question = {"about": f"Random pool {seed}.", "now": NOW, "compare": "pairs"}
        for name, text in (Pool(seed).files() | {"expected.json": json.dumps(question)}).items():
            (folder / name).write_text(text)
    if missing:
        recorder = [
            sys.executable,
            Path(__file__).with_name("record-cycles"),
            "--runs",
            "1",
            "--parallel",
            "3",
        ]
        subprocess.run([*recorder, "--logs", scratch / "logs", *missing.values()], check=False)
    recorded = {
        folder.name: {path.name: path.read_text() for path in sorted(folder.iterdir())}
        for folder in filter(is_recorded, folders)
    }
    (DATA / "random-cycles.json.gz").write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))
    print(f"{len(recorded)} of {count} pools are recorded")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
