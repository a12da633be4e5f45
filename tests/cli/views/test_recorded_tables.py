"""Our tables of the ads that HTCondor's tools printed, beside their tables of the same ads."""

import pytest

import classads
from classads.ad import ClassAd
from negotiator.cli.views import accounts, jobs, slots
from negotiator.cli.views.fields import AutoFormat
from tests.shared import DATA

pytestmark = pytest.mark.usefixtures("utc")
NOW = 1798174476


def ads(tool):
    return classads.read(DATA / "tool-output" / f"condor_{tool}-long.txt.gz")


def recorded(name):
    return [line.rstrip() for line in (DATA / "tool-output" / f"condor_{name}.txt").read_text().splitlines()]


def shown(view, some, now=NOW):
    """The view gets only the attributes that it asks for, as it does from the daemon."""
    return view.render([ClassAd({name: ad.get(name) for name in view.attributes}) for ad in some], now)


def queue(constraint="true"):
    return [job for job in ads("q") if classads.evaluate(constraint, job) is True]


@pytest.mark.parametrize(
    ("name", "view", "constraint"),
    [
        ("q", jobs.BATCHES, 'Owner == "alice"'),
        ("q-allusers", jobs.BATCHES, "true"),
        ("q-nobatch", jobs.EACH_JOB, "true"),
        ("q-run", jobs.RUNNING, "JobStatus == 2"),
        ("q-hold", jobs.HELD, "JobStatus == 5"),
    ],
)
def test_the_queue(name, view, constraint):
    table = [line for line in recorded(name)[3:] if line and not line.startswith("Total for")]
    assert shown(view, queue(constraint)) == table


def test_the_totals_of_the_queue():
    assert jobs.totals_line("query", jobs.status_counts(queue())) in recorded("q-allusers")


def test_batches_count_what_is_done_and_span_clusters():
    def job(cluster, proc, **more):
        ids = {"ClusterId": cluster, "ProcId": proc, "TotalSubmitProcs": 3}
        return ClassAd({**ids, "Owner": "alice", "QDate": NOW, **more})

    queued = [job(2, 0, JobBatchName="foo"), job(3, 2, JobBatchName="foo"), job(4, 0), job(4, 2, JobStatus=5)]
    assert shown(jobs.BATCHES, queued)[1:] == [
        "alice foo         12/25 04:54      4      _      2      _      6 2.0 ... 3.2",
        "alice ID: 4       12/25 04:54      1      _      1      1      3 4.0-2",
    ]


def test_history_has_one_column_more_than_htcondors():
    table = shown(jobs.FINISHED, ads("history"))
    ours = slice(table[0].index("ENDED"), table[0].index("CMD"))
    assert [line[: ours.start] + line[ours.stop :] for line in table] == recorded("history")
    assert "exit 0" in [line[ours].strip() for line in table]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("q-af", ": ClusterId ProcId Owner JobStatus RequestCpus RequestMemory AccountingGroup RemoteHost"),
        ("q-af-jh", ":jh Owner JobStatus RequestMemory AccountingGroup RemoteHost"),
    ],
)
def test_autoformat(name, words):
    text = "".join(AutoFormat.from_words(words.split()).records(queue()))
    assert text == (DATA / "tool-output" / f"condor_{name}.txt").read_text()


@pytest.mark.parametrize(("name", "view"), [("status", slots.EACH_SLOT), ("status-compact", slots.COMPACT)])
def test_slots(name, view):
    assert shown(view, slots.by_name(reversed(ads("status"))), NOW - 1) == recorded(name)


def test_claimed_slots():
    claimed = [slot for slot in ads("status") if slot["State"] == "Claimed"]
    note_about_missing_benchmarks = 3
    assert shown(slots.CLAIMS, claimed) == recorded("status-claimed")[:-note_about_missing_benchmarks]


def test_slot_2_comes_before_slot_10():
    names = ["slot1@a", "slot1_2@a", "slot1_10@a", "slot2@a", "slot10@a", "slot1@b"]
    assert [slot["Name"] for slot in slots.by_name(ClassAd({"Name": name}) for name in names[::-1])] == names


def test_submitters():
    submitters = sorted(ads("status-submitters"), key=lambda ad: ad["Name"])
    ours, theirs = shown(slots.SUBMITTERS, submitters), recorded("status-submitters")
    assert ours[:8] == theirs[:8]
    # Its heading of the totals stands one place to the left of their numbers.
    assert [line.split() for line in ours] == [line.split() for line in theirs]


def active_accounts():
    """The tables were recorded a moment before the ads, when two priorities had not yet decayed."""
    earlier = {"alice@example.org": 500.14, "bob@example.org": 500.02}
    used = [ad for ad in ads("userprio") if "LastUsageTime" in ad]
    return [ad.updated({"Priority": earlier.get(ad["Name"], ad["Priority"])}) for ad in used]


@pytest.mark.parametrize(("name", "everything"), [("userprio", False), ("userprio-all", True)])
def test_user_priorities(name, everything):
    *ours, footer = accounts.priorities_table(active_accounts(), everything=everything)
    assert ours == recorded(name)[:-1]
    assert footer.split() == ["Number", "of", "users:", "4", "6", "0.05"]


def test_quotas():
    assert accounts.quotas_table(active_accounts())[:-1] == recorded("userprio-quotas")[:-1]


def test_without_groups_there_are_no_columns_for_them():
    alice = ClassAd({"Name": "alice@example.org", "Priority": 100.0, "PriorityFactor": 10.0, "Ceiling": 10})
    _, upper, lower, _, row, *_ = accounts.priorities_table([alice], everything=False)
    assert upper.split()[:2] == ["Effective", "Priority"]
    assert lower.startswith("User Name            Priority    Factor   In Use")
    assert row.split() == ["alice@example.org", "100.00", "10.00", "0", "0.00", "10.00"]


@pytest.mark.parametrize("odd", ['"text"', "error", "-1", "1e300", 'real("inf")', 'real("nan")', "{1}"])
def test_no_value_in_an_ad_breaks_a_table(odd):
    for view in (
        jobs.BATCHES,
        jobs.EACH_JOB,
        jobs.HELD,
        jobs.IDLE,
        jobs.FINISHED,
        slots.EACH_SLOT,
        slots.COMPACT,
    ):
        ad = ClassAd("[" + "; ".join(f"{name} = {odd}" for name in view.attributes) + "]")
        assert len(view.render([ad], NOW)) >= 2
