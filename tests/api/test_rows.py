import json

from attrs import evolve

from classads.ad import ClassAd
from negotiator.api.rows import plan_json
from negotiator.model.gang.state import GangKey, Reservation
from negotiator.model.plan import Cause, Eviction, Match, Plan, Reason, Unmatched

PLAN = Plan(
    now=100,
    matches=(Match("7.0", "slot1@a", "alice@x", ClassAd(), Cause.RANK, "train", "ps", schedd="ap1"),),
    evictions=(Eviction("3.0", "slot1_2@a", "bob@x", "7.0", Cause.RANK, 160, schedd="ap1"),),
    reservations=(Reservation(GangKey("big", "ann"), "ann@x", ("slot1@b",), ({"cpus": 1},), since=90),),
    unmatched=(Unmatched(("8.0", "8.1"), Reason.TOO_BIG, "No slot has 64 CPUs."),),
    counts={"slots": 2},
)


def as_json(plan):
    return json.loads(json.dumps(plan_json(plan, read_seconds=1.2, cycle_seconds=0.4)))


def test_a_plan_has_the_promised_names():
    job = {"job": "7.0", "slot": "slot1@a", "submitter": "alice@x"}
    victim = {"job": "3.0", "slot": "slot1_2@a", "submitter": "bob@x"}
    assert as_json(PLAN) == {
        "now": 100,
        "matches": [{**job, "preempts": "rank", "gang": "train", "role": "ps"}],
        "evictions": [{**victim, "by": "7.0", "reason": "rank", "retires_at": 160}],
        "reservations": [{"gang": "big", "slots": ["slot1@b"], "starts_by": None}],
        "unmatched": [{"jobs": ["8.0", "8.1"], "reason": "too-big", "detail": "No slot has 64 CPUs."}],
        "stats": {"cpu_seconds": {"read": 1.2, "cycle": 0.4}, "slots": 2},
    }


def test_rows_name_their_schedd_where_there_are_several():
    rows = as_json(evolve(PLAN, unmatched=(evolve(PLAN.unmatched[0], schedd="ap2"),)))
    assert [rows[part][0]["schedd"] for part in ("matches", "evictions", "unmatched")] == [
        "ap1",
        "ap1",
        "ap2",
    ]
