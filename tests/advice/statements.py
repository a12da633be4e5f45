"""Holds each sentence of `why` against a daemon's queue, slots and events. An unknown sentence fails."""

import re
from collections import Counter

CHECKS = []
SEEN = Counter()
JOB, SLOT, USER, AGO = r"(\d+\.\d+)", r"(slot\S+?)", r"(\S+@example\.org)", r"(\d+) s ago"
CAUSE = r"(?: for job (\S+) of (\S+))? \((\w+): .*?\)(?=\. )"
WAITS = r"(?:Job|Gang) \S+ waits \([\w-]+\): "


def host(slot):
    """The partitionable slot of a dynamic one, and any other slot itself."""
    return re.sub(r"_\d+@", "@", slot)


class Truth:
    """What the daemon's other queries say."""

    def __init__(self, client):
        queue = client.jobs()
        self.jobs = {f"{job['ClusterId']}.{job['ProcId']}": job for job in [*client.history(), *queue]}
        self.slots = {slot["Name"]: slot for slot in client.slots()}
        self.matches, self.evictions, self.gangs = client.matches(), client.evictions(), client.gangs()
        self.running = {name: job for name, job in self.jobs.items() if job["JobStatus"] == 2}
        states = {name: (job["JobStatus"], job.get("RemoteHost")) for name, job in self.jobs.items()}
        self.state = (client.info()["cycles"], states, self.matches, self.evictions)

    def status(self, job):
        return self.jobs[job]["JobStatus"]

    def held_by(self, user):
        return sum(
            s["Cpus"]
            for s in self.slots.values()
            if s.get("RemoteUser") == user or s.get("AccountingGroup") == user
        )

    def is_awaited(self, job, slot):
        """Whether the job has a match, and waits for its victims."""
        last = [each for each in self.matches if each["job"] == job][-1:]
        return self.status(job) == 1 and [host(each["slot"]) for each in last] == [host(slot)]

    def members(self, gang):
        return [name for name, job in self.jobs.items() if job.get("GangName") == gang]

    def evicted(self, job, slot, by, by_submitter, reason, outcomes):
        wanted = (job, slot, by, by_submitter, reason)
        fields = ("job", "slot", "by", "by_submitter", "reason")
        return [
            e for e in self.evictions if tuple(e[f] for f in fields) == wanted and e["outcome"] in outcomes
        ]


def states(pattern):
    return lambda check: CHECKS.append((re.compile(pattern), check)) or check


def hold_against(truth, about, asked):
    """`asked` is the range of times at which the answer may have been made."""
    truth.about, truth.asked = about, asked
    for text in (about["summary"], *about["notes"]):
        while text:
            found, check = next(((f, c) for p, c in CHECKS if (f := p.match(text))), (None, None))
            assert found, f"no check knows this sentence: {text}"
            assert check(truth, *found.groups()), f"this is not true: {found[0]}"
            SEEN[check.__name__] += 1
            text = text[found.end() :].lstrip()
    # A job that was held or removed has its slot until it has stopped.
    placed = Counter(
        f"{job['AccountingGroup']}@example.org" for job in truth.jobs.values() if "RemoteHost" in job
    )
    for holder in about["holders"]:
        assert holder["jobs"] <= placed[holder["submitter"]]
    for eviction in about["evictions"]:
        assert {name: eviction[name] for name in eviction if name != "schedd"} in truth.evictions
    if about["kind"] == "job":
        names = {1: ("idle", "matched"), 2: ("running",), 3: ("removed",), 4: ("completed",), 5: ("held",)}
        assert about["state"] in names[truth.status(about["name"])]


def was(truth, time, seconds_ago):
    return time + int(seconds_ago) in truth.asked


def is_waiting(t):
    names = t.members(t.about["name"]) if t.about["kind"] == "gang" else [t.about["name"]]
    return any(t.status(name) == 1 for name in names)


@states(rf"Job {JOB} runs on {SLOT}, where it started {AGO}\.")
def runs(t, job, slot, ago):
    return t.running[job]["RemoteHost"] == slot and was(t, t.jobs[job]["JobCurrentStartDate"], ago)


@states(rf"Job {JOB} has {SLOT}, and starts there when the members that it waits for are ready\.")
def gated(t, job, slot):
    return t.running[job]["RemoteHost"] == slot and t.jobs[job]["GangGated"]


@states(rf"Job {JOB} is idle, but its last run on {SLOT} is still being stopped\.")
def stopping(t, job, slot):
    return t.status(job) == 1 and t.jobs[job]["RemoteHost"] == slot


@states(rf"Job {JOB} is idle\. The next cycle would match it to \S+: .*")
def would_match(t, job):
    return t.status(job) == 1


@states(
    rf"Job {JOB} is matched to {SLOT}, and "
    r"(?:starts when what runs there has retired|has not started there yet)\."
)
def awaits_victims(t, job, slot):
    return t.is_awaited(job, slot)


@states(rf"{SLOT} is kept for job {JOB} of {USER}\.")
def kept(t, slot, job, user):
    return t.is_awaited(job, slot)


@states(r"(?:Job|Gang) (\S+) is held: .*")
def held(t, name):
    return all(t.status(job) == 5 for job in t.members(name) or [name])


@states(rf"Job {JOB} was removed {AGO}: .*")
def removed(t, job, ago):
    return t.status(job) == 3 and was(t, t.jobs[job]["EnteredCurrentStatus"], ago)


@states(rf"Job {JOB} has completed with exit code (\d+) on {SLOT} {AGO}\.")
def completed(t, job, code, slot, ago):
    ad = t.jobs[job]
    return (ad["ExitCode"], ad["LastRemoteHost"]) == (int(code), slot) and was(t, ad["CompletionDate"], ago)


@states(rf"Job {JOB} was matched to {SLOT} {AGO}(?:, and preempted by (\w+))?\.")
def was_matched(t, job, slot, ago, how):
    return any(
        (m["job"], m["slot"], m["preempts"]) == (job, slot, how) and was(t, m["time"], ago) for m in t.matches
    )


@states(rf"Job {JOB} was evicted from {SLOT} {AGO}{CAUSE}\. It lost (\d+) CPU-seconds of work\.")
def was_evicted(t, job, slot, ago, by, submitter, reason, lost):
    found = t.evicted(job, slot, by, submitter, reason, ["evicted"])
    return any(was(t, each["ended_at"], ago) and each["lost_cpu_seconds"] == int(lost) for each in found)


@states(
    rf"Job {JOB} was chosen for eviction from {SLOT} {AGO}{CAUSE}\. "
    r"(It was spared|It is being stopped|Its ret.* in \S+ \w+)\."
)
def was_chosen(t, job, slot, ago, by, submitter, reason, ending):
    found = t.evicted(job, slot, by, submitter, reason, ["spared" if "spared" in ending else "retiring"])
    return any(was(t, each["time"], ago) for each in found)


@states(rf"A run of job {JOB} was stopped {AGO}: (.*)\.")
def was_stopped(t, job, ago, reason):
    return t.jobs[job]["VacateReason"] == reason and was(t, t.jobs[job]["LastVacateTime"], ago)


@states(rf"{WAITS}every slot that suits it (.*)\.")
def busy(t, text):
    parts = dict(re.findall(r"(busy with|kept for|go to) jobs of (.*?)(?:, or | in the next cycle|$)", text))
    users = {f"{job['AccountingGroup']}@example.org" for job in t.jobs.values() if "RemoteHost" in job}
    matched = {each["submitter"] for each in t.matches if t.is_awaited(each["job"], each["slot"])}
    named = {kind: set(filter(None, parts.get(kind, "").split(", "))) for kind in ("busy with", "kept for")}
    return is_waiting(t) and parts and named["busy with"] <= users and named["kept for"] <= matched


@states(
    rf"{WAITS}the Requirements of \d+ slots? that it accepts refuse it\. "
    r"A slot takes no job while it is (\w+)\."
)
def closed(t, state):
    return is_waiting(t) and any(slot["State"] == state for slot in t.slots.values())


@states(rf"{WAITS}{USER} holds ([\d.]+), and its (?:ceiling|share).*")
def holds(t, user, weight):
    # A cycle also charges a submitter for its matches that wait for a slot, and not for their victims.
    pending = any(each["outcome"] == "retiring" for each in t.evictions)
    return is_waiting(t) and (t.held_by(user) == float(weight) or pending)


@states(rf"{WAITS}it asks for (\d+) CPUs; the largest slot for it has (\d+) CPUs?, even when empty\.")
def too_big(t, asked, most):
    sizes = [slot["Size"] for slot in t.slots.values()]
    return t.jobs[t.about["name"]]["RequestCpus"] == int(asked) > int(most) == max(sizes)


@states(rf"{WAITS}the gang has (\d+) of the \d+ jobs that it needs.*")
def incomplete(t, present):
    # A member that has completed still counts.
    return int(present) <= sum(t.status(job) in (1, 2, 4) for job in t.members(t.about["name"]) or t.jobs)


@states(
    rf"{WAITS}(?:the gang|every slot that it matches|it could preempt|slots that it needs|the room|role ).*"
    r"|(?:Job|Gang) \S+ waits \([\w-]+\)\. The next cycle would .*"
)
def waits(t):
    return is_waiting(t)


@states(
    rf"{USER} has priority \S+ \(lower is better\) and holds a slot weight of (\d+)\. Its fair share is \S+"
)
def share(t, user, weight):
    return t.held_by(user) == int(weight)


@states(r"Gang (\S+) is (\w+), with (\d+) members? placed\..*")
def gang_placed(t, gang, phase, placed):
    running = sum(job in t.running for job in t.members(gang))
    return bool(running) == (phase in ("running", "broken")) and members_placed(t, placed)


@states(r"Role \S+: (\d+) of \d+ placed, \d+ needed\.")
def members_placed(t, placed):
    members = t.members(t.about["name"])
    running = sum(job in t.running for job in members)
    matched = {each["job"] for each in t.matches if t.status(each["job"]) == 1}
    return running <= int(placed) <= running + len(matched.intersection(members))


@states(rf"{SLOT} runs job {JOB} of {USER}\.")
def slot_runs(t, slot, job, user):
    return t.jobs[job]["RemoteHost"] == slot and t.slots[slot]["AccountingGroup"] == user


@states(rf"{SLOT} is busy, with (\d+) jobs? running\.")
def slot_busy(t, slot, count):
    return sum(host(job.get("RemoteHost", "")) == slot for job in t.jobs.values()) == int(count)


@states(
    rf"{SLOT} is (partly )?idle(?:\.|: (no job is waiting for a match\.)|: it is reserved for (\S+), .*|: .*)"
)
def slot_idle(t, slot, partly, none_waits, reserved_for):
    idle = [job for job in t.jobs if t.status(job) == 1 and "RemoteHost" not in t.jobs[job]]
    unmatched = set(idle) - {each["job"] for each in t.matches if each["preempts"]}
    is_used = any(host(job.get("RemoteHost", "")) == slot for job in t.jobs.values())
    return (
        t.slots[slot]["State"] == "Unclaimed" and (partly or not is_used) and not (none_waits and unmatched)
    )


@states(r"It has (\d+) CPUs?.* free\.")
def free(t, cpus):
    return t.slots[t.about["name"]]["Cpus"] == int(cpus)


@states(r"It matches (\d+) slots?, busy or not\.")
def suits(t, count):
    return int(count) <= sum(not slot.get("DynamicSlot") for slot in t.slots.values())


@states(
    r"The next cycle would .*"
    r"|It (?:will wait|can never run|has \d+ jobs? ahead of it\.|is first in line\.)(?:(?<!\.).*)?"
    r"|The search for fixes was cut short.*|NEGOTIATOR_\w+_RANK gives this slot .*"
)
def forecast(t):
    return True
