"""All that release 1d5c7a9 made public is still there. Additions are fine."""

import json

import pytest

from negotiator import negotiate
from negotiator.store.saved_cycles import read_cycle
from tests.released.fixtures import DATA, POLICY, SURFACE, losses, unzipped, write_slots
from tests.released.surface import WITHOUT_A_DAEMON, commands, json_outputs, metrics, python

RELEASED = json.loads(SURFACE.read_text())


@pytest.mark.parametrize("part", WITHOUT_A_DAEMON)
def test_nothing_is_gone_or_changed(part):
    assert losses(RELEASED[part], WITHOUT_A_DAEMON[part]()) == []


def test_the_json_fields_and_the_metrics_are_still_there(start_daemon, cli, tmp_path):
    state = unzipped("daemon.db.gz", tmp_path / "state" / "state.db").parent
    daemon = cli.use(start_daemon(POLICY, "--slots", write_slots(tmp_path), state=state))
    daemon.wait_for_cycle()

    assert losses(RELEASED["json outputs"], json_outputs(tmp_path)) == []
    assert losses(RELEASED["metrics"], metrics(daemon)) == []


def test_a_released_command_needs_nothing_new():
    today = commands()

    assert [
        (command, name)
        for command, released in RELEASED["commands"].items()
        for part in ("arguments", "options")
        for name, parameter in today[command][part].items()
        if parameter["required"] and name not in released[part]
    ] == []


def test_a_released_function_needs_nothing_new():
    today = python()
    pairs = [(name, released, today[name]) for name, released in RELEASED["python"].items()]
    pairs += [
        (f"{name}.{member}", old, new["members"][member])
        for name, released, new in pairs
        for member, old in released.get("members", {}).items()
    ]

    assert [
        (name, parameter)
        for name, old, new in pairs
        if "signature" in old
        for parameter, kind in new["signature"].items()
        if parameter not in old["signature"] and "=" not in kind and not kind.startswith("var_")
    ] == []


@pytest.mark.parametrize(
    ("cycle", "part", "fields"),
    [
        ("gang-placed", "matches", "job slot submitter preempts gang role schedd"),
        ("evictions-and-guards", "evictions", "job slot submitter by reason retires_at schedd"),
        ("reserved-behind-declared-duration", "reservations", "gang slots starts_by"),
        ("gang-placed", "unmatched", "jobs reason detail schedd"),
    ],
)
def test_a_plan_has_its_documented_fields(cycle, part, fields):
    saved = read_cycle(DATA / f"{cycle}.cycle.gz")

    plan = negotiate(saved.snapshot, saved.policy)

    assert plan.now == saved.snapshot.now
    assert [name for name in fields.split() if not hasattr(getattr(plan, part)[0], name)] == []
