import pytest

from policies.loading import load_text
from policies.support import TABLE, Scope, Support, ignored_knobs, policy_warnings

UNSUPPORTED = [(name, row) for row in TABLE if row.support is Support.UNSUPPORTED for name in row.names]


def test_no_value_that_asks_for_what_we_do_is_warned_of():
    for position in (0, -1):
        lines = [
            f"{name.replace('*', '1').replace('????', 'FILE')} = {(row.like_us or [''])[position]}"
            for name, row in UNSUPPORTED
        ]
        assert not list(ignored_knobs(load_text("\n".join(lines)), Scope))


@pytest.mark.parametrize(
    ("text", "scopes", "is_warned_of"),
    [
        ("CLASSAD_USER_LIBS = a.so", [], True),
        ("NEGOTIATOR.classad_user_libs = a.so", [], True),
        ("SCHEDD.CLASSAD_USER_LIBS = a.so", Scope, False),
        ("STRICT_CLASSAD_EVALUATION = 1 > 2", [], False),
        ("OFF = False\nSTRICT_CLASSAD_EVALUATION = $(OFF)", [], False),
        ("CLAIM_WORKLIFE = 20 * $(MINUTE)", [Scope.OWN_SLOTS], False),
        ("WANT_SUSPEND = Cpus > 1", [Scope.OWN_SLOTS], True),
        ("WANT_SUSPEND = Cpus > 1", [Scope.REAL_POOL], False),
        ("use POLICY : Desktop", [Scope.OWN_SLOTS], True),
        ("SLOT_TYPE_2_BACKFILL = true", [Scope.OWN_SLOTS], True),
        ("NEGOTIATOR_NUM_THREADS = 8", [Scope.REAL_POOL], False),
        ("ALLOW_PSLOT_PREEMPTION = true", [Scope.REAL_POOL], False),
    ],
)
def test_a_knob_is_warned_of_only_where_its_value_makes_a_difference(text, scopes, is_warned_of):
    assert bool(policy_warnings(load_text(text), *scopes)) == is_warned_of
