"""Seeded random pools with what HTCondor 25.14.1 decided; tests/recording/random_pools.py records them."""

import gzip
import json

import pytest

from negotiator import negotiate
from tests.cycle.invariants import check_plan
from tests.cycle.recorded import as_decided, as_recorded, recorded
from tests.shared import DATA

POOLS = json.loads(gzip.decompress((DATA / "random-cycles.json.gz").read_bytes()))
# The negotiator matched the jobs that we do, and the schedd then ran others of that submitter on the slots.
SUBSTITUTED = {"random-074", "random-107", "random-196"}
# A turn ends at a limit of 2 plus or minus a rounding error, which follows the collector's order of ads.
TIED = {"random-065"}


@pytest.mark.parametrize("name", sorted(POOLS.keys() - TIED))
def test_stock_decides_as_htcondor_did(name, tmp_path):
    for file, text in POOLS[name].items():
        (tmp_path / file).write_text(text)
    snapshot, policy, expected = recorded(tmp_path)

    stock, corrected = negotiate(snapshot, policy.stock()), negotiate(snapshot, policy)

    check_plan(snapshot, policy.stock(), stock)
    check_plan(snapshot, policy, corrected)
    compared = slice(name in SUBSTITUTED, None)
    assert {row[compared] for row in as_decided(stock)} == {row[compared] for row in as_recorded(expected)}
