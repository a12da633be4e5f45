import gzip
import sys

import pytest

from classads.errors import InputError
from negotiator.model.memory import Account
from negotiator.workloads.priorities import read_priorities
from tests.shared import DATA, SHARED, needs_shared

TRAILING_COMMA_COLUMN = 23 if sys.version_info >= (3, 13) else 24  # the comma itself, or the brace after it


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "users"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_priorities(path)

    return read


def test_json_gives_real_priorities(read):
    assert read('{"a@x": {"priority": 9, "factor": 10, "ceiling": 5, "floor": 2}, "b@x": {}}') == {
        "a@x": Account(real_priority=9, factor=10, ceiling=5, floor=2),
        "b@x": Account(),
    }


@pytest.mark.parametrize(
    "text",
    [
        'Name = "a@x"\nPriority = 2500.0\nPriorityFactor = 1000.0\nCeiling = -1\nLastUpdate = 5\n',
        'name = "a@x"\npriority = 2500\n',
        '[{"Name": "a@x", "Priority": 2500.0, "PriorityFactor": 1000.0}]',
        '{"Name": "a@x", "Priority": 2500.0, "PriorityFactor": 1000.0}',
    ],
)
def test_ads_give_effective_priorities_that_do_not_decay(read, text):
    assert read(text) == {"a@x": Account(real_priority=2.5, factor=1000, updated_at=None)}


def test_json_as_people_save_it(read):
    saved = gzip.compress('// today\r\n{"a@x":\r\n {"Priority": 2, "ceiling": null}}\r\n'.encode("utf-16"))
    assert read(saved) == {"a@x": Account(real_priority=2)}


@pytest.mark.parametrize("text", ["", "{}", "[]"])
def test_an_empty_file_names_nobody(read, text):
    assert read(text) == {}


def test_what_condor_userprio_prints():
    accounts = read_priorities(DATA / "tool-output" / "condor_userprio-long.txt.gz")
    assert len(accounts) == 6
    assert accounts["physics.alice@example.org"].real_priority == pytest.approx(0.501008)


@needs_shared
def test_a_collectors_dump_with_other_ads_and_only_a_group():
    assert read_priorities(SHARED / "real/ads/ospool-2026-accounting.ads") == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a@x": {"priority": 1,}}', f"users:1:{TRAILING_COMMA_COLUMN}: bad JSON"),
        ('{"a@x": {"prio": 1}}', "unknown setting 'prio'"),
        ('{"a@x": {"priority": "high"}}', "priority of a@x is not a number"),
        ('{"a@x": {"priority": NaN}}', "not a number"),
        ('{"a@x": {"priority": null}}', "not a number"),
        ('{"a@x": {"priority": 1' + "0" * 400 + "}}", "too large"),
        ('{"a@x": {"factor": 0}}', "above zero"),
        ('{"a@x": {}, "b@x": 3}', "b@x has no object"),
        ('{"a@x": {"floor": ' + "[" * 100_000, "nested too deeply"),
        ('Name = "a@x"\nPriority = 1\nPriorityFactor = 0\n', "above zero"),
        ("Priority = 1\n", "needs a Name"),
        ('MyType = "Machine"\n', "no Accounting ad"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused_with_its_name(read, text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(text)
    assert refusal.value.file.endswith("users")
