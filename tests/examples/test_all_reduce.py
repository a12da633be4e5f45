import os

from tests.daemon.running import processes_in, until
from tests.examples.all_reduce import EXAMPLE, PATH, walk_through


def test_on_the_embedded_pool(cli, start_daemon, tmp_path, monkeypatch):
    daemon = cli.use(start_daemon((EXAMPLE / "site.conf").read_text()))
    monkeypatch.setenv("PATH", PATH)

    def submit(*words):
        status, _, warnings = cli(f"submit {' '.join(words)}")
        assert (status, warnings) == (0, "")

    def ranks():
        working_here = {int(pid) for pid, _ in processes_in(tmp_path)} - {os.getpid()}
        return list(working_here)

    walk_through(tmp_path, submit, ranks)

    until(lambda: not daemon.client.jobs())
    assert [job["Outcome"] for job in daemon.client.history()] == ["completed"] * 5
    assert "rank" in {row["reason"] for row in daemon.client.evictions()}
