"""`admit`, `why` and `q -better-analyze` with --pool."""

import json

from tests.pools.htcondor.conftest import SCHEDDS


def test_advice_about_a_real_pool(pool, tmp_path):
    cluster = pool.submit("alice", "request_memory = 64000", schedd=SCHEDDS[0])
    held = pool.submit("alice", "hold = true", schedd=SCHEDDS[0])
    pool.await_idle_jobs(1)
    (tmp_path / "job.sub").write_text(
        'executable = /bin/true\nrequirements = TARGET.Room == "cellar"\nqueue\n'
    )

    about = json.loads(pool.negotiator("why", f"{SCHEDDS[0]}#{cluster}.0", "--json").stdout)

    assert (about["reason"], about["fixes"][0]) == ("too-big", "Ask for at most 4000 MB of memory.")
    assert f"Job {held}.0 is held" in pool.negotiator("q", "-better-analyze").stdout
    assert pool.negotiator("admit", tmp_path / "job.sub").stdout.startswith("allow")
