import pytest

from classads.ad import ClassAd
from negotiator.cli.waiting import result_of


@pytest.mark.parametrize(
    ("job", "status", "summary"),
    [
        ("JobStatus = 4; ExitCode = 0; NumJobStarts = 3", 0, "exited with status 0"),
        ("JobStatus = 4; ExitCode = 3", 1, "exited with status 3"),
        ("JobStatus = 4; ExitBySignal = true; ExitSignal = 9", 1, "killed by signal 9"),
        ('JobStatus = 3; RemoveReason = "by bob"', 1, "was removed: by bob"),
        ('JobStatus = 5; HoldReasonCode = 6; HoldReason = "no such file"', 1, "is held: no such file"),
        ("JobStatus = 2; NumJobStarts = 1", 1, "still running"),
        ("JobStatus = 1; NumJobStarts = 0", 3, "did not start"),
        ("JobStatus = 5; HoldReasonCode = 15", 3, "did not start"),
        ("JobStatus = 1; NumJobStarts = 1", 4, "was evicted"),
        ("JobStatus = 2; NumJobStarts = 2", 4, "was evicted"),
    ],
)
def test_how_a_job_fared_when_the_wait_ended(job, status, summary):
    result = result_of(ClassAd(f"[{job}]"))
    assert result.status == status
    assert summary in result.summary
