import pytest

from classads.errors import InputError
from classads.formats.reading import read_ads
from classads.parser import parse
from negotiator.model.memory import FreeResources, Memory
from tests.advice.scenario import busy_part, node, says, template, why
from tests.cycle.gangs.world import SPONSORED, gang, racks
from tests.cycle.scenario import FITS, NOW, accounts, claimed, jobs, slot, slots


def funnel(about):
    return [(step.rule, step.removed) for step in about.funnel[1:]]


def test_on_a_pool_that_is_merely_full_it_says_with_whom_and_where_the_job_stands():
    pool = [claimed(each, "bob") for each in slots(3)]
    queue = jobs("ann", 3) + jobs("eve", 2, cluster=2) + jobs("eve", cluster=3, cpus=9)

    about = why("1.2", pool, queue, memory=accounts(ann={"real_priority": 5}))

    assert (
        about.summary
        == "Job 1.2 waits (busy): every slot that suits it is busy with jobs of bob@example.org."
    )
    assert funnel(about) == [("busy with other jobs", 3)]
    assert [(rival.submitter[:3], rival.jobs) for rival in about.ahead] == [("eve", 2), ("ann", 2)]
    assert "better priority" in about.ahead[0].why
    assert "PREEMPTION_REQUIREMENTS" not in str(about)


def test_only_jobs_that_could_take_a_free_slot_stand_in_line():
    pool = [claimed(each, "bob", f"50.{n}") for n, each in enumerate(slots(2))]
    stuck = [gang("Replicas = 3", "eve"), *jobs("eve", cluster=2, GangName="half", GangSize=2)]
    queue = [*jobs("ann", cluster=20), *stuck, *jobs("eve", cluster=3, ConcurrencyLimits="db")]

    about = why("20.0", pool, queue, "DB_LIMIT = 0", memory=accounts(ann={"real_priority": 5}))

    assert says(about.notes, "It is first in line.")
    assert why("half", pool, queue).holders == ()
    assert why("50.1", pool, queue).summary.endswith("runs job 50.1 of bob@example.org.")


def test_those_served_from_an_equal_share_are_ahead_only_by_what_they_got():
    about = why("1.2", slots(2), jobs("ann", 3) + jobs("bob", 3, cluster=2))

    assert [(rival.submitter[:3], rival.jobs) for rival in about.ahead] == [("bob", 1), ("ann", 2)]


def test_a_sponsor_that_is_wider_than_each_guest_is_told_of_the_knob():
    guests = [
        claimed(slot(f"slot1_{n}@a", DynamicSlot=True, Rank=SPONSORED), "bob", f"9.{n}") for n in (1, 2)
    ]
    pool = [node("a", 0, Rank=SPONSORED), *guests]

    assert says(why("1.0", pool, jobs("sponsor", cpus=2)).fixes, "ALLOW_PSLOT_PREEMPTION")
    assert not says(why("1.0", pool, jobs("ann", cpus=2)).fixes, "ALLOW_PSLOT_PREEMPTION")


def test_the_funnel_the_conflict_and_the_smallest_change():
    pool = slots(2, "a", Model="A100", Site="east") + slots(3, "b", Model="T4", Site="west")
    model, site = 'TARGET.Model == "A100"', 'TARGET.Site == "west"'

    about = why("1.0", pool, jobs("ann", Requirements=f"({model}) && TARGET.Cpus > 0 && {site}"))

    assert funnel(about) == [(model, 3), ("TARGET.Cpus > 0", 0), (site, 2)]
    assert about.conflicts == ((model, site),)
    assert f'In Requirements, change {site} to TARGET.Site == "east".' in about.fixes


def test_a_smaller_job_would_start_now():
    about = why("1.0", [node("a", 3), busy_part("a", 5)], jobs("ann", cpus=4))

    assert about.fixes == ("Ask for at most 3 CPUs.",)


def test_a_start_delay_on_a_slot_with_room_is_not_mistaken_for_a_full_pool():
    delay = "time() - (RoomFreedAt ?: EnteredCurrentState) >= 600"
    pool = [node("a", 4, Requirements=f"Start && {FITS}", Start=parse(delay), EnteredCurrentState=0)]

    about = why("1.0", pool, jobs("ann"), memory=Memory())

    assert about.reason == "slot-requirements"
    assert funnel(about) == [(f"the slot requires {delay}", 1)]
    assert says(about.notes, "start delay")
    assert delay in why("a", pool, jobs("ann")).summary


def test_a_full_pool_is_not_mistaken_for_a_start_delay_that_has_ended():
    delay = parse("time() - RoomFreedAt >= 600")
    pool = [node("a", 0, Requirements=f"Start && {FITS}", Start=delay), busy_part("a", 4)]
    memory = Memory(free_room=FreeResources(("slot1@a",), (0.0,), (1e9,), (NOW - 601,)))

    assert why("1.0", pool, jobs("ann"), memory=memory).reason == "busy"


def test_what_the_next_cycle_would_reserve_is_not_stated_as_reserved():
    pool = [claimed(slot("slot1@a"), "bob"), slot("slot1@b")]

    about = why("train", pool, [gang("Replicas = 2")])

    assert about.summary.startswith("Gang train waits (gang-no-room): the gang does not fit now")
    assert about.summary.endswith("The next cycle would reserve 2 slots for it.")
    assert "has reserved" not in str(about)


def test_a_job_is_told_what_stopped_its_last_run():
    stopped = jobs("ann", LastVacateTime=NOW - 40, VacateReason=parse('"the daemon restarted"'))

    about = why("1.0", [claimed(slot("slot1@a"), "bob")], stopped)

    assert "A run of job 1.0 was stopped 40 s ago: the daemon restarted." in about.notes


def test_a_gang_is_told_what_is_short():
    roles = 'Roles = { [ Name = "ps" ], [ Name = "worker"; Replicas = 4; Pack = { [ By = TARGET.Rack ] } ] }'

    about = why("train", racks(3, 2), [gang(roles)])

    assert (about.kind, about.reason) == ("gang", "topology")
    assert "role worker" in about.summary and "in one Rack" in about.summary and "1 short" in about.summary
    assert "Ask for at most 3 replicas of role worker." in about.fixes


def test_why_a_job_gets_its_slot():
    about = why("1.0", [slot("slot1@a", Speed=1), slot("slot1@b", Speed=7)], jobs("ann", Rank="TARGET.Speed"))

    assert about.summary.startswith("Job 1.0 is idle. The next cycle would match it to slot1@b")
    assert "Its Rank gives this slot 7, and those slots from 1 to 7." in about.notes


def test_an_eviction_names_who_the_rule_and_the_work_lost():
    pool = [claimed(slot("slot1@a", 2, Rank=SPONSORED), "bob", "5.0", JobStart=NOW - 100)]
    queue = jobs("sponsor") + jobs("bob", cluster=5, JobStatus=2)

    summary = why("5.0", pool, queue).summary

    assert (
        "for job 1.0 of sponsor@example.org" in summary and "RANK" in summary and "200 CPU-seconds" in summary
    )


@pytest.mark.parametrize(
    ("queue", "words"),
    [
        ([], "no job is waiting"),
        (jobs("ann", 2, cpus=2), "for 2 of 2 waiting jobs, the job asks for more CPUs"),
        (jobs("ann", Requirements="TARGET.HasTape"), "the job requires TARGET.HasTape"),
        (jobs("ann", ConcurrencyLimits="db:2"), "held back (concurrency-limit)"),
        (jobs("ann"), "would match it to job 1.0"),
    ],
)
def test_why_a_slot_is_idle(queue, words):
    assert words in why("slot1@n00", slots(1), queue, "DB_LIMIT = 1").summary


def test_a_small_job_behind_a_gang_is_shown_the_reservation_and_who_pays():
    pool = [*slots(2), claimed(slot("slot1@z"), "bob")]
    queue = [gang("Replicas = 3"), *jobs("eve")]
    standing = accounts(eve={"real_priority": 50})

    assert "reserved for train" in why("1.0", pool, queue, memory=standing).summary
    assert "charge it to ann@example.org" in why("n00", pool, queue, memory=standing).summary


def test_a_template_says_how_many_more_are_needed():
    assert "need 2 more" in why("t", [template("t", 9, 4)], jobs("ann", 5)).summary


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean train"):
        why("trian", slots(1), [gang("Replicas = 2")])


def test_a_gang_above_its_ceiling_is_not_told_that_it_is_in_line():
    about = why("train", slots(8), [gang("Replicas = 6")], memory=accounts(ann={"ceiling": 4}))

    assert says(about.notes, "It can never run")
    assert not says(about.notes, "in line") and not about.ahead


def test_a_job_above_its_ceiling_is_not_told_that_it_is_in_line():
    about = why("1.0", [node("a", 8)], jobs("ann", cpus=6), memory=accounts(ann={"ceiling": 4}))

    assert says(about.notes, "It can never run") and not says(about.notes, "in line")


def test_what_only_the_next_cycle_would_do_is_no_fact():
    pool = [claimed(slot("slot1@a", Rank=SPONSORED), "bob", "5.0"), slot("slot1@b", 2)]
    queue = [*jobs("sponsor", 2), *jobs("bob", cluster=5, JobStatus=2), *jobs("sponsor", cluster=2)]

    winner, victim, last = (why(name, pool, queue) for name in ("1.0", "5.0", "2.0"))

    assert (winner.state, bool(winner.would_match)) == ("idle", True)
    assert victim.summary.startswith("Job 5.0 runs on slot1@a. The next cycle would evict job 5.0")
    assert (victim.evictions, len(victim.would_evict)) == ((), 1)
    assert [holder.submitter for holder in last.holders] == ["bob@example.org"]
    assert says(last.notes, "holds a slot weight of 0")
    assert why("train", slots(2), [gang("Replicas = 2")]).summary == (
        "Gang train is waiting, with 0 members placed. The next cycle would place 2."
    )


def test_a_claim_with_no_job_on_it_is_not_called_busy():
    about = why("1.0", [claimed(slot("slot1@a"), "bob", Activity="Idle")], jobs("ann"))

    assert about.summary.endswith("is claimed by bob@example.org with no job running.") and not about.holders


def test_a_slot_that_is_being_vacated_does_not_refuse_for_good():
    pool = [claimed(slot("slot1@a"), "bob", State="Preempting", Requirements=False), slot("slot1@b")]

    assert why("train", pool, [gang("Replicas = 2")]).reason == "busy"
    assert why("1.0", pool[:1], jobs("ann")).reason == "busy"


@pytest.mark.parametrize(
    ("start", "clock", "seconds", "words"),
    [
        ("time() - EnteredCurrentState >= 600", {}, 40, "On slot1@a the start delay ends in 40 s."),
        ("ClockMin >= 18 * 60", {"ClockMin": 15 * 60, "ClockDay": 1}, 10800, "it matches slot1@a in 3 h."),
    ],
)
def test_it_says_when_a_delay_ends(start, clock, seconds, words):
    delayed = slot(
        "slot1@a", Requirements="Start", Start=parse(start), EnteredCurrentState=NOW - 560, **clock
    )

    about = why("1.0", [delayed], jobs("ann"))

    assert about.notes[0].endswith(words) and about.matches_at == NOW + seconds


def test_clauses_are_quoted_as_they_were_written():
    first, second = 'target.Model=?="a && b"', "(TARGET.Load < .5 || TARGET.Spare IS TRUE)"
    (written,) = read_ads(f'Owner = "ann"\nClusterId = 1\nRequirements = ({first} && {second}) && Cpus>0\n')
    built = jobs("ann", Requirements='TARGET.Model =?= "x" && TARGET.Load < 0.5 && !member(1, {1, 2})')

    assert [rule for rule, _ in funnel(why("1.0", slots(1), [written]))] == [first, second[1:-1], "Cpus>0"]
    assert why("1.0", slots(1), built).requirements.startswith(
        'TARGET.Model =?= "x" && TARGET.Load < 0.5 && !m'
    )


@pytest.mark.parametrize(
    ("pool", "asks"),
    [
        ([node("a", 4)], {"RequestGpus": 1}),
        ([node("a", 4, gpus=0), busy_part("a", 1, gpus=1)], {"RequestGpus": 1}),
        ([node("a", 4, gigabytes=0.01), busy_part("a", 1)], {"RequestMemory": 1000}),
        ([node("a", 4)], {"Requirements": "TARGET.Gpus >= 1"}),
    ],
)
def test_no_fix_asks_for_next_to_nothing(pool, asks):
    about = why("1.0", pool, jobs("ann", **asks))

    assert about.reason and not says(about.fixes, "Ask for") and not says(about.fixes, ">= 0")
