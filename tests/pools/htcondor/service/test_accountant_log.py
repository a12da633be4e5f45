from types import SimpleNamespace

import pytest

from classads.errors import InputError
from negotiator.model.memory import Account
from negotiator.pools.htcondor.service.accountant_log import import_if_changed, read_accounts
from negotiator.pools.htcondor.settings import PoolSettings
from policies.loading import load_text

LOG = """\
107 1 CreationTimestamp 1700000000
101 Accountant. * *
103 Accountant. LastUpdateTime 1700000500
101 Customer.<none> * *
105
101 Customer.ann@x * *
103 Customer.ann@x Priority 2.5
103 Customer.ann@x PriorityFactor 1.000000000000000E+02
103 Customer.ann@x Ceiling 40
103 Customer.ann@x Floor 4
103 Customer.ann@x WeightedResourcesUsed 3.0
103 Customer.ann@x WeightedAccumulatedUsage 7200.0
103 Customer.ann@x BeginUsageTime 1700000100
106
101 Customer.gone@x * *
102 Customer.gone@x
104 Customer.ann@x Floor
101 Resource.slot1@a@<10.0.0.1:9618> * *
103 Resource.slot1@a@<10.0.0.1:9618> RemoteUser "ann@x"
"""
ANN = Account(2.5, 100, 40, 0, 3, 7200, updated_at=1700000500, first_used_at=1700000100)


@pytest.mark.parametrize(
    "tail", ["", "105\n103 Customer.ann@x Priority 9\n", "103 Customer.ann@x Priority 9"]
)
def test_the_log_is_replayed_less_what_a_crash_cut_short(tail):
    assert read_accounts(LOG + tail, "log") == {"ann@x": ANN}


def test_a_damaged_log_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"^log:20: this is no line of an accountant log"):
        read_accounts(LOG + "103 Customer.ann@x\n", "log")


def test_it_is_imported_again_only_if_it_has_changed_and_is_not_empty(tmp_path):
    log, imports = tmp_path / "Accountantnew.log", []
    host = SimpleNamespace(edit_accounts=lambda edit: imports.append(edit(imports[-1] if imports else {})))
    site = PoolSettings(load_text(f"SPOOL = {tmp_path}"))

    for text in (LOG, LOG, (LOG + "103 Customer.ann@x Priority 9\n").replace("\n", "\r\n"), ""):
        log.write_text(text)
        import_if_changed(site, host, tmp_path)

    assert [accounts["ann@x"].real_priority for accounts in imports] == [2.5, 9, 9]
