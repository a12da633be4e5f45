"""What became of a match is worked out from claim ids, slot ads and the schedd's next offer."""

import time

import pytest

from negotiator.model.jobs import JobKey
from negotiator.model.plan import Reason, Unmatched
from negotiator.model.pool_health import MatchOutcome
from negotiator.model.requests import ResourceRequest
from negotiator.pools.htcondor.delivery.fates import SentMatch, SentMatches
from negotiator.pools.htcondor.delivery.offers import Offers
from negotiator.pools.htcondor.delivery.rejections import Rejections
from negotiator.pools.htcondor.delivery.sender import fence
from negotiator.pools.htcondor.peers.claim_ids import GRACE_SECONDS, ClaimIds
from negotiator.pools.htcondor.peers.schedd import SubmitterAd
from negotiator.pools.htcondor.query.queue import ScheddQueue
from tests.cycle.scenario import claimed, jobs, slot
from tests.pools.htcondor.query.stand_ins import MemoryCollector, on_the_wire

ALICE = SubmitterAd("alice@example.org", "ap", "<10.0.0.1:9618>", "")
JOB, SLOT = JobKey("1.0", "ap"), slot("slot1@a", MyAddress="<a>")
REQUESTS = [ResourceRequest(*jobs("alice", 1, cluster, GlobalJobId="ap##"), 5) for cluster in (1, 2, 3)]
OFFERED = Offers([ScheddQueue(dict.fromkeys(REQUESTS, ALICE))])


def reviewed(sent, *, age, claim_id, offers, ad=SLOT):
    sent.add(JOB, SentMatch("slot1@a", "sent-id", False, None, time.monotonic() - age), delivered=True)
    collector, claim_ids = MemoryCollector(), ClaimIds()
    collector.advertise(ad, claim_id)
    claim_ids.refresh(collector)
    return JOB in sent.review({"slot1@a": ad}, [ad], offers, claim_ids), sent.fates()[JOB].outcome


@pytest.mark.parametrize(
    ("age", "claim_id", "offers", "expected"),
    [
        (0, "sent-id", OFFERED, (False, MatchOutcome.SENT)),
        (0, "next-id", OFFERED, (False, MatchOutcome.SENT)),
        (0, "next-id", Offers(), (True, MatchOutcome.UNSEEN)),
        (GRACE_SECONDS + 1, "sent-id", Offers(), (True, MatchOutcome.SENT)),
        (GRACE_SECONDS + 1, "sent-id", OFFERED, (True, MatchOutcome.DECLINED_BY_SCHEDD)),
        (GRACE_SECONDS + 1, "next-id", OFFERED, (True, MatchOutcome.DECLINED_BY_STARTD)),
    ],
)
def test_a_match_that_no_slot_shows(age, claim_id, offers, expected):
    assert reviewed(SentMatches(), age=age, claim_id=claim_id, offers=offers) == expected


def test_a_job_that_is_declined_again_and_again_is_warned_of_once_until_it_starts(caplog):
    sent = SentMatches()
    for _ in range(5):
        reviewed(sent, age=GRACE_SECONDS + 1, claim_id="sent-id", offers=OFFERED)
    assert (sent.fates()[JOB].failures, caplog.text.count("its schedd declined")) == (5, 1)

    running = claimed(SLOT, "alice", "1.0", GlobalJobId="ap#1.0#0")

    assert reviewed(sent, age=0, claim_id="next-id", offers=Offers(), ad=running) == (
        True,
        MatchOutcome.STARTED,
    )
    assert sent.fates()[JOB].failures == 0


def test_a_reason_is_sent_when_it_changes_and_each_waiting_submitter_always_gets_one():
    rejections = Rejections()

    def sent(*reasons):
        rows = [
            Unmatched((), reason, "", "ap", requests=(it,))
            for reason, it in zip(reasons, REQUESTS, strict=True)
        ]
        return [rejection.job for rejection in rejections.due(rows, (), OFFERED)[ALICE]]

    assert sent(Reason.BUSY, Reason.BUSY, Reason.BUSY) == ["1.0", "2.0", "3.0"]
    assert sent(Reason.BUSY, Reason.BUSY, Reason.QUOTA) == ["3.0"]
    assert sent(Reason.BUSY, Reason.BUSY, Reason.QUOTA) == ["1.0"]
    rejections.forget(ALICE.label)
    assert sent(Reason.BUSY, Reason.BUSY, Reason.QUOTA) == ["1.0", "2.0", "3.0"]


@pytest.mark.parametrize(
    ("identity", "sent"),
    [("condor@pool", "condor@pool"), ("alice@example.org", "ALICE@EXAMPLE.ORG"), (None, "one job only")],
)
def test_the_fence_keeps_the_slots_identity_but_never_names_the_jobs_user(identity, sent):
    (ad,) = on_the_wire([SLOT.updated({"AuthenticatedIdentity": identity} if identity else {})])

    assert fence(ad, *jobs("alice"))["AuthenticatedIdentity"] == sent
