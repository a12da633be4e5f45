"""Configuration files, with the answers that condor_config_val 25.14.1 gave."""

import json

import pytest

from classads.errors import InputError
from policies.loading import read_config
from tests.shared import DATA

CASES = [
    json.loads(line)
    for path in sorted(DATA.glob("policies/*.jsonl"))
    for line in path.read_text().splitlines()
]


def answer(case):
    try:
        config = read_config(
            "main.conf", subsystem=case.get("subsystem", "TOOL"), environment=case.get("env", {})
        )
        value = config.lookup(case["query"])
    except InputError:
        return {"error": "invalid"}
    return {"error": "not-defined"} if value is None else {"value": value}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_lookup_agrees_with_htcondor(case, tmp_path, monkeypatch):
    for name, text in case["files"].items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    monkeypatch.chdir(tmp_path)

    assert answer(case) == {key: case[key] for key in ("value", "error") if key in case}
