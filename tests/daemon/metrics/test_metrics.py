from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from negotiator.daemon.metrics.registry import MAX_NAMED, Metrics
from negotiator.model.plan import Plan, Share


def test_label_values_are_bounded_and_stay_text():
    names = [f'user{number}"}} 1\n\udcff' for number in range(500)]
    shares = tuple(Share(name, None, 500, 1000, usage, 1, 0) for usage, name in enumerate(names))
    metrics = Metrics()
    metrics.cycle_ended(Plan(now=1, shares=shares), Counter())

    families = {family.name: family for family in text_string_to_metric_families(metrics.text())}
    usage = {
        sample.labels["submitter"]: sample.value for sample in families["negotiator_submitter_usage"].samples
    }
    assert len(usage) == MAX_NAMED + 1
    assert usage['user499"} 1??'] == 499
    assert sum(usage.values()) == sum(range(500))
