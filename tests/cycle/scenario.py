"""Words for writing a cycle as a scenario: these slots, these jobs, this policy, that plan."""

from collections import Counter

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.cycle.negotiation import negotiate
from negotiator.model.memory import Account, Memory
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.invariants import check_plan

NOW = 1_800_000_000
STOCK = "NEGOTIATOR_CORRECTIONS = none\n"
FITS = "TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory"
_EXPRESSIONS = {"Requirements", "Rank", "SlotWeight"}


def _ad(attributes):
    """Requirements, Rank and SlotWeight given as text are expressions; any other text is a string."""
    return ClassAd(
        {
            name: parse(value) if name in _EXPRESSIONS and isinstance(value, str) else value
            for name, value in attributes.items()
        }
    )


def slot(name, cpus=1, **attributes):
    basics = {"MyType": "Machine", "Name": name, "Machine": name.partition("@")[2], "SlotID": 1}
    state = {"State": "Unclaimed", "Requirements": FITS, "Rank": 0, "CurrentRank": 0}
    return _ad({**basics, **state, "Cpus": cpus, "Memory": round(1024 * cpus), **attributes})


def slots(count, prefix="n", **attributes):
    return [slot(f"slot1@{prefix}{number:02}", **attributes) for number in range(count)]


def pslot(name, cpus, **attributes):
    return slot(name, cpus, PartitionableSlot=True, **attributes)


def claimed(ad, user, job_id=None, **attributes):
    """`user` may carry a group: `physics.alice`."""
    owner = f"{user.rpartition('.')[2]}@example.org"
    claim = {"State": "Claimed", "RemoteUser": owner, "RemoteOwner": owner}
    claim |= {"AccountingGroup": f"{user}@example.org"} if "." in user else {}
    claim |= {"JobId": job_id} if job_id else {}
    return ad.updated({**claim, **attributes})


def jobs(user, count=1, cluster=1, cpus=1, **attributes):
    owner = user.rpartition(".")[2]
    who = {"Owner": owner, "User": f"{owner}@example.org"} | (
        {"AccountingGroup": user} if "." in user else {}
    )
    asks = {"RequestCpus": cpus, "RequestMemory": 64, "Requirements": True}
    return [
        _ad({"ClusterId": cluster, "ProcId": proc, "JobStatus": 1, **who, **asks, **attributes})
        for proc in range(count)
    ]


def accounts(**by_user):
    """`accounts(alice={"real_priority": 2})`"""
    return Memory({f"{user}@example.org": Account(**fields) for user, fields in by_user.items()})


def decide(slot_ads, job_ads, policy="", now=NOW, **snapshot_fields):
    snapshot, loaded = Snapshot(slot_ads, job_ads, now, **snapshot_fields), load_text(policy)
    plan = negotiate(snapshot, loaded)
    check_plan(snapshot, loaded, plan)
    return plan


def counts(plan):
    return dict(Counter(match.submitter.partition("@")[0] for match in plan.matches))


def pairs(plan):
    return {match.job: match.slot for match in plan.matches}


def reasons(plan):
    return {job: row.reason for row in plan.unmatched for job in row.jobs}
