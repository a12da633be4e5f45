import pytest

from policies import load
from policies.lint.schedd import bad_system_rules
from policies.schedd import system_rules


def policy_with(**knobs):
    return load().overridden({f"SYSTEM_PERIODIC_{name}": text for name, text in knobs.items()})


def test_named_rules_come_first_in_the_order_of_their_list():
    policy = policy_with(HOLD="a", HOLD_NAMES="Y X", HOLD_X="b", HOLD_Y="c", HOLD_Y_SUBCODE="3")
    rules = system_rules(policy)["PeriodicHold"]
    assert [(str(rule.condition), str(rule.subcode)) for rule in rules] == [
        ("c", "3"),
        ("b", "None"),
        ("a", "None"),
    ]
    assert list(bad_system_rules(policy)) == []


@pytest.mark.parametrize(
    ("knobs", "words"), [({"HOLD": "(a +"}, "never closed"), ({"REMOVE_Old": "a"}, "never tried")]
)
def test_check_finds_a_rule_that_cannot_work(knobs, words):
    [finding] = bad_system_rules(policy_with(**knobs))
    assert words in finding.message
