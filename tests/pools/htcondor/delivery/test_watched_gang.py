"""How a schedd's view of a gang is shown to the gang controller."""

import pytest

from classads.ad import ClassAd
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.state import GangRecord, MemberAssignment
from negotiator.model.plan import Match
from negotiator.pools.gang_controller.rules import apply_rules
from negotiator.pools.gang_controller.state import PoolDefaults
from negotiator.pools.htcondor.delivery.member_queues import MemberQueues
from negotiator.pools.htcondor.delivery.watched_gang import WatchedGang

RUNNING = 'JobStatus = 2; RemoteHost = "slot1_1@a"'


def member(proc, attributes=RUNNING, gang=""):
    return ClassAd(
        f'[ ClusterId = 1; ProcId = {proc}; Gang = [ Name = "g"; Replicas = 2; {gang} ]; {attributes} ]'
    )


def watched(*jobs, remembered=None):
    gang = WatchedGang(gang_key(jobs[0]), remembered)
    gang.see(jobs, 1000)
    return gang


def statuses_after_review(gang, now=1000):
    state = gang.state(now, PoolDefaults(60, exit_time=0), {})
    apply_rules(state, may_add_jobs=False)
    gang.record = state.record
    return {name: job["JobStatus"] for name, job in state.changed.items()}


@pytest.mark.parametrize(
    ("history", "fate_of_the_other"),
    [
        ("JobStatus = 4; ExitCode = 0", {}),
        ("JobStatus = 4; ExitCode = 7; JobSuccessExitCode = 7", {}),
        (None, {}),
        ("JobStatus = 4; ExitCode = 1", {"1.1": 3}),
        ("JobStatus = 4; ExitCode = 0; ExitBySignal = true", {"1.1": 3}),
        ("JobStatus = 3", {"1.1": 1}),
    ],
)
def test_a_member_that_left_while_the_daemon_was_down_is_judged_by_its_history(history, fate_of_the_other):
    postings = {f"1.{proc}": MemberAssignment(("member",), proc) for proc in range(2)}
    gang = watched(member(1), remembered=GangRecord(gang_key(member(1)), postings))
    assert gang.vanished == ["1.0"]
    gang.note_end("1.0", history and ClassAd(f"[ {history} ]"))
    assert statuses_after_review(gang) == fate_of_the_other


@pytest.mark.parametrize(("attributes", "seconds"), [("", 60), ("TerminationDelay = 500", 500)])
def test_a_stated_termination_delay_goes_before_the_pools_repair_time(attributes, seconds):
    gang = watched(member(0, gang=attributes), member(1, "JobStatus = 1", attributes))
    assert [statuses_after_review(gang, 1000 + late) for late in (0, seconds, seconds + 1)] == [
        {},
        {},
        {"1.0": 1},
    ]


def test_an_owner_cannot_mark_a_member_as_gated():
    gang = watched(member(0, gang="GangGated = true"))
    assert gang.state(1000, PoolDefaults(), {}).members[0].is_running


@pytest.mark.parametrize(("deaths", "kept"), [(1, ["slot1@a"]), (0, [])], ids=["died", "evicted"])
def test_only_a_member_that_died_keeps_its_room_and_is_sent_when_the_slot_shows_it(deaths, kept):
    gang = watched(member(0), member(1))
    gang.matches.add([Match("1.0", "slot1@a", "ann", member(0), takes={"cpus": 2})], None)
    gang.matches.mark_sent("1.0", 0)
    gang.matches.follow(gang.jobs, (), 1000)

    gang.see([member(0, f"JobStatus = 1; NumJobCompletions = {deaths}"), member(1)], 1001)
    gang.matches.follow(gang.jobs, (), 1001)

    assert [match.slot for match in gang.matches.in_flight(1001)] == kept
    for cpus, waits in ((1, True), (2, False)):
        gang.matches.note_free_room({"slot1@a": ClassAd({"Cpus": cpus, "State": "Unclaimed"})})
        assert [own.leaving is not None for own in gang.matches.held] == [waits] * len(kept)


def test_a_history_that_cannot_be_read_is_asked_for_again_before_success_is_assumed(monkeypatch, caplog):
    def left_by_one():
        gang = watched(member(0), member(1))
        gang.see([member(1)], 1001)
        return gang

    queues, gang = MemberQueues(), left_by_one()
    queues.use(None, {})
    queues.note_ends([gang])
    assert gang.vanished == ["1.0"]
    with monkeypatch.context() as answering:
        answering.setattr(MemberQueues, "_ended", lambda *_: [member(0, "JobStatus = 4; ExitCode = 1")])
        queues.note_ends([gang])
    assert statuses_after_review(gang) == {"1.1": 3}

    gang = left_by_one()
    for _ in range(5):
        queues.note_ends([gang])
    assert (gang.vanished, statuses_after_review(gang)) == ([], {})
    assert "count as successful" in caplog.text
