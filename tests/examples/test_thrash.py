"""The example thrashes, and the policy that docs/admin/tuning.md recommends ends that."""

import subprocess
import sys
from pathlib import Path

THRASH = Path(__file__).parents[2] / "examples" / "thrash"


def test_one_job_is_evicted_over_a_hundred_times_unless_guests_have_a_share(cli):
    base, guarded = cli(
        f"simulate --workload {THRASH}/workload.ads --policy {THRASH}/base.conf"
        f" --compare {THRASH}/delay-and-share.conf --json"
    ).json["runs"]
    assert base["most_evictions_of_one_job"] > 100
    assert guarded["most_evictions_of_one_job"] < 20
    assert guarded["lost_cpu_seconds"] < base["lost_cpu_seconds"] / 3
    assert base["vos"]["cms"]["wait_max"] == 0 < guarded["vos"]["cms"]["wait_max"] < 1800


def test_the_workload_is_what_its_script_prints():
    printed = subprocess.check_output([sys.executable, THRASH / "make_workload.py"], text=True)
    assert printed == (THRASH / "workload.ads").read_text()
