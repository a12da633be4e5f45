"""Random pools on a real daemon. Every statement of `why` must agree with the queue and the events."""

import os
import time
from random import Random

from classads.ad import ClassAd
from tests.advice.statements import SEEN, Truth, hold_against
from tests.daemon.running import until

SEEDS = range(20 if os.environ.get("NEGOTIATOR_LONG") == "1" else 2)
# The delay leaves time to ask before the cycle that a change causes.
POLICY = """
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_INTERVAL = 600
NEGOTIATOR_ADMISSION_TIMEOUT = 0.2
NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true
ALLOW_PSLOT_PREEMPTION = true
"""
USERS = ("osg.ann", "osg.bob", "cms.dee")


def random_slot(random, number):
    cpus = random.choice([1, 2, 4])
    return f"""[ Name = "slot1@n{number}"; Cpus = {cpus}; Size = {cpus}; Memory = 4096; Disk = 99999999;
        Requirements = TARGET.RequestCpus <= Cpus; Rank = TARGET.VO =?= "cms";
        MaxJobRetirementTime = {random.choice([0, 0, 600])}; MachineMaxVacateTime = 600;
        PartitionableSlot = {random.choice(["true", "false"])} ]"""


def random_jobs(random, gang, users):
    user, count = random.choice(users), random.randint(1, 3)
    job = {"Cmd": "/bin/true", "AccountingGroup": user, "VO": user[:3], "Requirements": True}
    if random.random() < 0.3:
        return [ClassAd({**job, "RequestCpus": 1, "GangName": gang, "GangSize": count + 1})] * (count + 1)
    return [ClassAd({**job, "RequestCpus": random.choice([1, 1, 1, 2, 9])})] * count


def change(client, random, label, users):
    """Act as the advertiser of the slots, and as the users."""
    for job in client.assignments():
        name = f"{job['ClusterId']}.{job['ProcId']}"
        if job["Assignment"] != "run" and random.random() < 0.7:
            client.report_end(name, signal=15)
        elif random.random() < 0.15:
            client.report_end(name, exit_code=random.choice([0, 3]))
    for job in client.jobs(constraint="JobStatus != 3"):
        if random.random() < 0.08:
            act = client.release if job["JobStatus"] == 5 else random.choice([client.hold, client.remove])
            act(f"{job['ClusterId']}.{job['ProcId']}")
    for number in range(2):
        client.submit(random_jobs(random, f"gang{label}{number}", users))


def ask_about_everything(client):
    """Return the answers, or None if the pool changed meanwhile."""
    before, began = Truth(client), int(time.time())
    gangs = {job["GangName"] for job in before.jobs.values() if "GangName" in job and job["JobStatus"] < 3}
    answers = client.why(*before.jobs, *sorted(gangs), *before.slots)
    truth = Truth(client)
    if truth.state != before.state:
        return None
    for about in answers:
        hold_against(truth, about, range(began - 1, int(time.time()) + 2))
    return answers


def test_every_statement_of_fact_is_true(start_daemon, tmp_path):
    for seed in SEEDS:
        random, pool = Random(seed), tmp_path / f"slots{seed}.ads"
        pool.write_text("\n".join(random_slot(random, number) for number in range(random.randint(2, 4))))
        daemon = start_daemon(POLICY, "--slots", pool)
        client = daemon.client
        client.set_user_priority("osg.bob@example.org", ceiling=2)
        for step in range(5):
            cycles = client.info()["cycles"]
            change(client, random, step, USERS if step > 1 else USERS[:2])
            until(lambda client=client: ask_about_everything(client))
            until(lambda client=client, cycles=cycles: client.info()["cycles"] > cycles)
            until(lambda client=client: ask_about_everything(client))
        daemon.stop()

    print(SEEN)
    assert {"runs", "would_match", "busy", "was_matched", "slot_runs", "share", "members_placed"} <= set(SEEN)


def test_resources_kept_for_a_match_still_count_in_a_slots_size(start_daemon, tmp_path):
    (pool := tmp_path / "slots.ads").write_text(
        """[ Name = "slot1@n"; Cpus = 4; Memory = 4096; Disk = 99999999; PartitionableSlot = true;
        Requirements = TARGET.RequestCpus <= Cpus; Rank = TARGET.VO =?= "cms"; MachineMaxVacateTime = 600 ]"""
    )
    daemon = start_daemon(f"{POLICY}NEGOTIATOR_CYCLE_DELAY = 0", "--slots", pool)
    job = ClassAd({"Cmd": "/bin/true", "Requirements": True, "RequestCpus": 2})
    daemon.wait_for(*daemon.submit(job), "JobStatus == 2")
    daemon.submit(job.updated({"VO": "cms", "AccountingGroup": "cms.dee", "RequestCpus": 4}))
    until(daemon.client.evictions)

    (about,) = daemon.client.why(*daemon.submit(job.updated({"RequestCpus": 5})))

    assert about["summary"].endswith("the largest slot for it has 4 CPUs, even when empty.")
