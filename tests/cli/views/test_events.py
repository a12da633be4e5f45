from negotiator.cli.views.events import eviction_totals


def test_a_job_that_was_spared_is_not_counted_as_evicted():
    row = {"submitter": "bob", "by_submitter": "ann", "reason": "rank"}
    outcomes = [("evicted", 30.0), ("spared", 0.0), ("evicted", 12.0)]

    totals = eviction_totals([{**row, "outcome": how, "lost_cpu_seconds": lost} for how, lost in outcomes])

    assert totals == [{**row, "evictions": 2, "lost_cpu_seconds": 42.0}]
