"""What `why` concludes from the requests that the daemon's last cycle was offered."""

import pytest

from classads.ad import ClassAd
from negotiator.advice.why.inquiry import Evidence, Inquiry
from negotiator.advice.why.lookup import explain
from negotiator.model.job_lookup import ScheddReport
from negotiator.model.requests import IdRange, ResourceRequest
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.scenario import NOW, jobs, slots


def request(count, named, schedd="ap", autocluster=5):
    (ad,) = jobs("ann", GlobalJobId=f"{schedd}#1.0#0", AutoClusterId=autocluster)
    return ResourceRequest(ad, count, (IdRange(1, 0, named),))


@pytest.mark.parametrize(
    ("offered", "idle_since", "is_missed"),
    [
        ([], NOW - 60, True),
        ([], NOW - 5, False),
        ([request(3, named=3)], NOW - 60, False),
        ([request(2, named=2)], NOW - 60, True),
        ([request(3, named=1)], NOW - 60, False),
        ([request(3, named=1, autocluster=6)], NOW - 60, True),
        ([request(3, named=3, schedd="other")], NOW - 60, True),
    ],
    ids=["none", "came later", "named", "not named", "unnamed", "other autocluster", "other schedd"],
)
def test_a_job_is_called_not_offered_only_if_no_request_stood_for_it(offered, idle_since, is_missed):
    job = jobs("ann", 3, GlobalJobId="ap#1.2#0", AutoClusterId=5, EnteredCurrentStatus=idle_since)[2]
    schedd = ScheddReport("ap", [job], ad=ClassAd(), advertised=frozenset({"ann@example.org"}))
    evidence = Evidence(schedds=[schedd], last_snapshot=Snapshot((), (), NOW - 10, requests=tuple(offered)))

    (about,) = explain(Inquiry(Snapshot(slots(1), [job], NOW), load_text(""), evidence), ["1.2"])

    assert ("did not offer it" if is_missed else "would match it") in about.summary
