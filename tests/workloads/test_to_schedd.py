"""The submit file for `condor_submit`. The tests of gangs in a real pool also run it."""

import pytest
import yaml

from negotiator.workloads.command_line import arguments, environment
from negotiator.workloads.reading import read_jobs
from tests.workloads.manifests.test_operators import training

GANG = """[ MyType = "Gang"; Name = "g"; Cmd = "run.sh"; Out = "$(GangRole).$(GangIndex).$(Cluster)"; %s
            Roles = { [ Name = "a"; RequestCpus = 2.5; Project = "x y" ], [ Name = "b"; Replicas = 2 ] } ]"""


@pytest.fixture
def converted(cli, tmp_path):
    """The jobs of the submit file that `convert` prints, and its warnings."""

    def convert(text, options=""):
        (tmp_path / "in").write_text(text)
        status, out, err = cli(f"convert in --submit {options}")
        assert status == 0, err
        (tmp_path / "out.sub").write_text(out)
        return read_jobs(tmp_path / "out.sub", first_cluster=9).ads, err

    return convert


@pytest.fixture
def condor_submit(tmp_path, monkeypatch):
    """A stand-in, which notes what it was given."""

    def install(answer):
        program = tmp_path / "bin" / "condor_submit"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\necho "$@" > arguments; cat > given; {answer}\n')
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}:/usr/bin:/bin")

    return install


def test_each_member_of_a_gang_ad_keeps_what_is_its_own(converted, tmp_path):
    jobs, warnings = converted(GANG % "")
    assert [(job["GangRole"], job["GangIndex"], job["Out"], job["RequestCpus"]) for job in jobs] == [
        ("a", 0, "a.0.9", 3),
        ("b", 0, "b.0.9", 1),
        ("b", 1, "b.1.9", 1),
    ]
    assert [job.string("Project") for job in jobs] == ["x y", None, None]
    assert ({job["Cmd"] for job in jobs}, warnings) == ({str(tmp_path / "run.sh")}, "")


def test_a_manifests_image_is_run_unless_its_command_is_to_run_on_the_host(converted):
    manifest = yaml.safe_dump(training("PyTorchJob", {"Master": 1, "Worker": 1}, ["sh", "-c", "a\n$(b) $$c"]))
    (_, worker), _ = converted(manifest, "-append transfer_input_files=data")
    assert (worker["ContainerImage"], worker["Cmd"], worker["DockerNetworkType"]) == (
        "docker://x",
        "sh",
        "host",
    )
    assert (arguments(worker), environment(worker)["WORLD_SIZE"]) == (["-c", "a\n$(b) $c"], "2")
    assert worker["TransferInput"] == "data"
    (_, worker), _ = converted(manifest, "--run-on-host")
    assert "ContainerImage" not in worker
    assert worker["Cmd"].endswith("/sh")


def test_a_submit_file_is_passed_on_as_it_is_unless_it_is_a_gangs(cli, converted, tmp_path):
    text = "executable = x\nnotification = never\nenvironment = $(both)\nqueue 2\n"
    (tmp_path / "plain.sub").write_text(text)
    assert cli("convert plain.sub --submit").out == text
    (job, _), _ = converted(text, "+GangSize=2 'both=\"A=1 B=$(Process)\"'")
    assert environment(job).keys() == {"A", "B", "$$(NegotiatorMatchExprGANG_ENVIRONMENT:)"}
    assert "NumJobCompletions > 3" in job.text("OnExitRemove")


@pytest.mark.parametrize(
    ("attributes", "warning"),
    [
        ("ReadinessProbe = [ Port = 80 ];", "runs no readiness probe"),
        ("Ready = Loaded;", "condor_chirp"),
        ('NumaPolicy = "single-numa";', "not bound"),
    ],
)
def test_what_a_pool_cannot_do_is_warned_of(converted, attributes, warning):
    assert warning in converted(GANG % attributes)[1]


def test_scaling_is_warned_of(converted):
    assert "will not be scaled" in converted('[ MyType = "Gang"; Cmd = "x"; MaxReplicas = 3 ]')[1]


def test_text_cannot_add_a_command(cli, tmp_path):
    (tmp_path / "g.ad").write_text(GANG % 'Note = "x\\nqueue 100";')
    status, out, err = cli("convert g.ad --submit")
    assert (status, out) == (2, "")
    assert "g.ad: '+Note' cannot be written in a submit file" in err


def test_submit_sends_what_convert_prints(cli, condor_submit, tmp_path):
    condor_submit("echo 5.0 - 5.1; echo careful >&2")
    (tmp_path / "jobs.ad").write_text('[ Cmd = "/bin/true" ] [ Cmd = "/bin/false" ]')
    assert cli("submit jobs.ad --pool cm --name ap") == (0, "2 job(s) submitted to cluster 5.\n", "careful\n")
    assert (tmp_path / "arguments").read_text() == "-pool cm -name ap -terse -\n"
    assert (tmp_path / "given").read_text() == cli("convert jobs.ad --submit").out
    assert "--wait is for the daemon's own queue" in cli("submit jobs.ad --pool cm --wait").err


def test_a_refusal_is_passed_on(cli, condor_submit, tmp_path):
    condor_submit("echo ERROR: not you >&2; exit 1")
    (tmp_path / "job.ad").write_text('[ Cmd = "/bin/true" ]')
    status, _, err = cli("submit job.ad --pool cm")
    assert (status, "ERROR: not you" in err) == (1, True)


def test_pods_with_and_without_a_command_can_be_one_gang(converted):
    manifest = training("TFJob", {"PS": 1, "Worker": 1}, ["train"])
    del manifest["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["command"]
    jobs, _ = converted(yaml.safe_dump(manifest))
    assert [(job["Cmd"], job["ContainerImage"]) for job in jobs] == [
        ("train", "docker://x"),
        ("", "docker://x"),
    ]
