"""What the recorded cycles cannot show of HTCondor's rarer knobs."""

import classads
from negotiator.cycle.negotiation import negotiate
from negotiator.model.memory import Memory
from negotiator.model.snapshot import Snapshot
from policies import load, storage
from tests.cycle.scenario import NOW, STOCK, counts, decide, jobs, pslot, slot


def test_a_saved_policy_holds_its_map_files_and_no_map_outlives_the_cycle(tmp_path):
    (tmp_path / "more.map").write_text("* /^b.*$/ cms\n")
    (tmp_path / "vo.map").write_text("* ann atlas\r\n@include more.map\r\n")
    knobs = f"NEGOTIATOR_CLASSAD_USER_MAP_NAMES = VO, Lost\nCLASSAD_USER_MAPFILE_VO = {tmp_path}/vo.map\n"
    (tmp_path / "site.conf").write_text(knobs + f"CLASSAD_USER_MAPFILE_Lost = {tmp_path}/none")
    policy = load(tmp_path / "site.conf")
    assert "the map Lost is empty" in policy.warnings[0]
    saved = storage.loads(storage.dumps(storage.essence(policy)))
    (tmp_path / "vo.map").unlink()

    slots = [slot("slot1@a", Requirements='userMap("vo", TARGET.Owner) =?= "cms"')]
    plan = negotiate(Snapshot(slots, jobs("ann") + jobs("bob", cluster=2), NOW), saved)

    assert counts(plan) == {"bob": 1}
    assert classads.ClassAd('[ VO = userMap("vo", "bob", "", "none") ]')["VO"] == "none"


def test_jobs_that_depth_first_skips_are_told_so():
    plan = decide(
        [pslot("slot1@a", 4), pslot("slot1@b", 4)], jobs("ann", 3), STOCK + "NEGOTIATOR_DEPTH_FIRST = true"
    )
    (waiting,) = plan.unmatched
    assert (waiting.jobs, "NEGOTIATOR_DEPTH_FIRST" in waiting.detail) == (("1.1", "1.2"), True)


def test_matches_in_flight_count_in_cur_matches():
    site = [slot("slot1@site", WantAdRevaluate=True, CurMatches=1, Requirements="CurMatches < 4")]
    first = decide(site, jobs("ann", 2))
    second = decide(site, jobs("ann", 5), memory=first.memory)
    assert (len(first.matches), len(second.matches)) == (2, 1)


def test_claims_on_dynamic_slots_follow_the_weight_knobs():
    claim = {"DynamicSlot": True, "State": "Claimed", "RemoteUser": "ann@example.org"}
    pool = [
        pslot("slot1@a", 0),
        slot("slot1_1@a", 1, Activity="Suspended", **claim),
        slot("slot1_2@a", 2, SlotWeight="Missing", **claim),
        slot("slot1_3@a", 4, SlotWeight=100, **claim),
    ]
    knobs = ("", "NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES = true", "FORCE_NEGOTIATOR_SLOT_WEIGHT = true")
    accounts = [decide(pool, [], knob).memory.accounts["ann@example.org"] for knob in knobs]
    assert [account.usage for account in accounts] == [103, 102, 7]
    assert accounts[0].slots == 3


def test_without_weights_the_groups_take_turns_at_a_slot_that_is_left_over():
    policy = (
        STOCK + "NEGOTIATOR_USE_SLOT_WEIGHTS = false\nGROUP_ACCEPT_SURPLUS = true\nGROUP_NAMES = a, b, c\n"
    )
    policy += "".join(f"GROUP_QUOTA_DYNAMIC_{group} = 0.33\n" for group in "abc")
    queue = [job for cluster, group in enumerate("abc", 1) for job in jobs(f"{group}.ann", 2, cluster)]
    memory, served = Memory(), []
    for hour in range(4):
        plan = decide([slot("slot1@a")], queue, policy, NOW + 3600 * hour, memory=memory)
        memory, served = plan.memory, [*served, plan.matches[0].group]
    assert served == ["a", "b", "c", "a"]
