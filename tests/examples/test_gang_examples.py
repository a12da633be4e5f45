from pathlib import Path

from tests.daemon.running import until

GANGS = Path(__file__).parents[2] / "examples" / "gangs"


def machines(plan, role):
    return [match["slot"].partition("@")[2] for match in plan["matches"] if match["role"] == role]


def test_the_training_gang_takes_the_smallest_rack_that_holds_all_of_it(cli):
    plan = cli(f"match --slots {GANGS}/racks.ads --jobs {GANGS}/training.ad --json").json

    assert [machine[:2] for machine in machines(plan, "worker")] == ["r2"] * 10
    assert len(set(machines(plan, "ps"))) == 2


def test_the_serving_gang_starts_as_many_whole_replicas_as_the_racks_hold(cli):
    plan = cli(f"match --slots {GANGS}/racks.ads --jobs {GANGS}/serving.ad --json").json

    assert sorted(machine[:2] for machine in machines(plan, "leader")) == ["r1", "r1", "r2"]
    assert [row["jobs"] for row in plan["unmatched"]] == [["8.7", "8.8"]]


def test_two_pairs_run_each_in_a_rack_and_gangs_shows_what_the_third_waits_for(cli, start_daemon):
    daemon = cli.use(start_daemon("NUM_CPUS = 4", "--policy", GANGS / "four-slots.conf"))
    for _ in range(3):
        assert cli(f"submit {GANGS}/pair.sub").status == 0

    until(lambda: [gang["phase"] for gang in daemon.client.gangs()] == ["Ready", "Ready", "Scheduling"])
    daemon.wait_for_cycle()

    first, second, third = cli("gangs -json").json
    assert {first["domains"]["Rack"], second["domains"]["Rack"]} == {"left", "right"}
    assert third["reason"] == "gang-no-room"
    shown = cli("gangs pair-3")
    assert shown.rows[1][3:7] == ["Scheduling", "0/2", "2", "2"]
    assert "2 short" in shown.out
    assert "pair-1" not in shown.out

    cli("rm 1")
    daemon.wait_for("3.1", "JobStatus == 2")
