from classads.ad import ClassAd
from negotiator.model.usage import HOUR, UsageKey, summed, usage_of_history

T = 500_000 * HOUR
NOW = T + 100 * HOUR


def ended(**attributes):
    job = {"User": "ann@x", "JobStatus": 4, "QDate": T, "CpusProvisioned": 4, "RequestGPUs": 1}
    times = {"JobStartDate": T + 1800, "JobCurrentStartDate": T + 1800, "RemoteWallClockTime": 7200.0}
    return list(usage_of_history(ClassAd(job | times | attributes), "x", NOW))


def total(rows):
    (usage,) = summed(row[1:] for row in rows).values()
    return usage


def test_a_run_is_split_at_the_hours():
    rows = ended()

    hours = [(row.hour - T, row.usage.gpu_seconds) for row in rows if row.usage.gpu_seconds]
    assert hours == [(0, 1800), (HOUR, 3600), (2 * HOUR, 1800)]
    assert (total(rows).cpu_seconds, total(rows).wait_seconds, total(rows).lost_cpu_seconds) == (
        28800,
        1800,
        0,
    )


def test_earlier_runs_are_lost_except_what_a_checkpoint_kept():
    restarted = {"JobCurrentStartDate": T + 9 * HOUR, "LastRemoteWallClockTime": 6000}

    assert total(ended(**restarted, CommittedTime=6000)).lost_gpu_seconds == 1200
    assert total(ended(**restarted, CommittedTime=7000)).lost_gpu_seconds == 200
    assert total(ended(**restarted, CommittedTime=7000)).gpu_seconds == 7200


def test_jobs_that_used_no_slot_of_this_pool_do_not_count():
    assert ended(JobUniverse=7) == ended(LastRemotePool="other") == ended(JobCurrentStartDate=None) == []


def test_an_edited_job_cannot_be_charged_for_the_future():
    assert max(row.hour for row in ended(RemoteWallClockTime=1e14)) <= NOW


def test_a_dot_in_a_users_name_is_no_group():
    def key(**attributes):
        found = UsageKey.of_job(ClassAd({"User": "j.doe@x", **attributes}), "x")
        return found.user, found.group

    assert key() == ("j.doe@x", "")
    assert key(AcctGroup="cms.prod", AccountingGroup="cms.prod.j.doe") == ("j.doe@x", "cms.prod")
    assert key(AccountingGroup="cms.ann") == ("ann@x", "cms")
