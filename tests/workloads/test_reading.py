import contextlib
import gzip
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.members import expand, gang_key, gang_of, role_of
from negotiator.model.jobs import job_id
from negotiator.workloads import command_line
from negotiator.workloads.defaults import with_submit_defaults
from negotiator.workloads.reading import read_jobs
from tests.shared import SHARED, needs_shared


@pytest.fixture
def jobs_of(tmp_path):
    def read(text, **options):
        (tmp_path / "jobs").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_jobs(tmp_path / "jobs", owner="alice", cwd=tmp_path, **options)

    return read


def column(workload, name):
    return [ad.get(name) for ad in workload.ads]


@pytest.mark.parametrize(
    "text",
    [
        'Queue = "long"\nExecutable = "x"\nA = 1',
        "[ A = 1 ]",
        '[{"A": 1}]',
        gzip.compress(b"A = 1\n", mtime=0),
    ],
)
def test_ads_of_any_format_gain_only_ids(text, jobs_of):
    (ad,) = jobs_of(text).ads

    assert (ad["A"], job_id(ad), "RequestCpus" in ad) == (1, "1.0", False)


def test_ads_can_be_had_without_new_ids(jobs_of):
    assert jobs_of("A = 1", add_ids=False).ads == (ClassAd("A = 1"),)


def test_ads_can_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"A = 1\n\nA = 2\n")
    os.close(writing)

    assert column(read_jobs(f"/dev/fd/{reading}"), "A") == [1, 2]
    os.close(reading)


def test_new_ids_avoid_those_in_the_file_and_a_gang_has_a_cluster_to_itself(jobs_of):
    workload = jobs_of("""[A = 1] [A = 2] [ClusterId = 1] [ClusterId = 1; ProcId = 0]
                          [MyType = "Gang"; Replicas = 2] [ProcId = 0] [ProcId = 0]""")

    ids = [job_id(job) for ad in workload.ads for job in expand(ad)]
    assert ids == ["2.0", "2.1", "1.1", "1.0", "3.0", "3.1", "4.0", "5.0"]


def test_defaults_fill_only_what_the_ad_lacks():
    job = with_submit_defaults(ClassAd("[RequestCpus = 4]"))

    assert [job[name] for name in ("RequestCpus", "RequestMemory", "RequestDisk")] == [4, 128, 1024**2]
    assert job["Requirements"] is True


def test_defaults_do_not_hide_what_a_job_inherits_from_its_role():
    job = with_submit_defaults(ClassAd('[Gang = [Name = "g"; Roles = {[Name = "r"; RequestCpus = 8]}]]'))

    assert ("RequestCpus" in job, job["RequestMemory"]) == (False, 128)


def test_a_submit_file_is_the_cluster_that_the_caller_reserved(jobs_of):
    workload = jobs_of("executable = x\noutput = o.$(Cluster).$(Process)\nqueue 2", first_cluster=42)

    assert list(map(job_id, workload.ads)) == ["42.0", "42.1"]
    assert (column(workload, "Out"), column(workload, "Owner")) == (["o.42.0", "o.42.1"], ["alice"] * 2)
    assert workload.warnings == ()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_with_blank_lines_read_like_clean_ones(encoding, jobs_of, tmp_path):
    (tmp_path / "items").write_bytes("a, 1\r\n\r\nb, 2\r\n\r\n".encode(encoding))
    text = "\r\nEXECUTABLE = x\r\nArguments = $(n) $(m)\r\n\r\nQUEUE n, m FROM items\r\n"

    assert column(jobs_of(text.encode(encoding)), "Args") == ["a 1", "b 2"]


def test_parallel_jobs_become_one_gang_with_numbered_nodes(jobs_of):
    workload = jobs_of("""
        universe = parallel
        executable = mpi
        output = out.$(Node)
        machine_count = 1
        queue
        machine_count = 2
        request_cpus = 4
        queue
    """)

    gang = gang_of(workload.ads[0])
    assert list(map(job_id, workload.ads)) == ["1.0", "1.1", "1.2"]
    assert (column(workload, "Out"), column(workload, "RequestCpus")) == (
        ["out.0", "out.1", "out.2"],
        [1, 4, 4],
    )
    assert (len(set(map(gang_key, workload.ads))), gang.minimum) == (1, 3)
    assert [role_of(job, gang).replicas for job in workload.ads] == [1, 2, 2]


@pytest.mark.parametrize(
    ("getenv", "copied"),
    [("true", {"PATH", "MY_A", "MY_B"}), ("False", set()), ("path, MY_*, !*_B", {"PATH", "MY_A"})],
)
def test_getenv_copies_the_chosen_variables_beneath_the_jobs_own(getenv, copied, jobs_of):
    own = {"PATH": "/bin", "MY_A": 'it\'s "a"\nb', "MY_B": "", "MODE": "shell"}

    (job,) = jobs_of(f"executable = x\ngetenv = {getenv}\nenvironment = MODE=job\nqueue", environment=own).ads

    assert command_line.environment(job) == {name: own[name] for name in copied} | {"MODE": "job"}


def test_shell_runs_its_text_in_sh(jobs_of):
    (job,) = jobs_of("shell = echo 'a b' > x\nqueue").ads

    assert [job["Cmd"], *command_line.arguments(job)] == ["/bin/sh", "-c", "echo 'a b' > x"]


def test_the_command_line_adds_lines_above_and_below_and_a_queue_statement(jobs_of):
    options = {"assignments": ["n=1", "priority=1"], "appended": ["request_cpus = $(c)"], "queue": "c in 2 3"}

    workload = jobs_of("executable = x\npriority = 5 + $(n)\nrequest_cpus = 9", **options)

    assert (column(workload, "JobPrio"), column(workload, "RequestCpus")) == ([6, 6], [2, 3])


def test_what_is_not_honoured_is_named_in_a_warning(jobs_of):
    workload = jobs_of(
        "executable = x\nrequest_cpu = 2\ndocker_image = d\nm = $$(Name)\nargs = $(m)\nqueue 3"
    )

    unsupported, misspelt = workload.warnings
    assert "docker_image is not acted on: no container is run here" in unsupported
    assert misspelt.endswith("line 2: request_cpu has no effect; did you mean request_cpus?")


def test_a_command_of_htcondor_that_nothing_reads_is_told_its_consequence(jobs_of):
    (warning,) = jobs_of("executable = x\ntransfer_output = false\nqueue").warnings
    assert warning.endswith("transfer_output has no effect: the standard streams are transferred as usual")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("executable = x", {}, "no queue statement"),
        ("executable = x\nqueue 2000000000", {}, "one file may make 100,000"),
        ("executable = x\nuniverse = parallel\nmachine_count = 99999999\nqueue", {}, "one file may make"),
        ("executable = x\nqueue from touch ran |", {}, "--allow-commands"),
        ("executable = x\nqueue", {"check_files": True}, "x does not exist"),
        ("executable = /bin/sh\ninitialdir = no\nqueue", {"check_files": True}, "no does not exist"),
        ("executable = /bin/sh\ninput = no\nqueue", {"check_files": True}, "no does not exist"),
        ("executable = x\nqueue", {"queue": "2"}, "of its own"),
        ("A = 1", {"appended": ["priority = 1"]}, "cannot be added to ads"),
    ],
)
def test_refusals(text, options, cause, jobs_of, tmp_path):
    with pytest.raises(InputError, match=cause):
        jobs_of(text, **options)

    assert not (tmp_path / "ran").exists()


FRAGMENTS = [
    *(
        "\nqueue ",
        " in ",
        " from ",
        " matching ",
        "table ",
        "files ",
        "[1:",
        "\narguments = ",
        "\nenvironment = ",
    ),
    *(
        "\nrequest_memory = ",
        "\nrequest_gpus = ",
        "\nrequirements = ",
        "\n+A = ",
        "\nuniverse = ",
        "parallel",
    ),
    *(
        "\nmachine_count = ",
        "\nkill_sig = ",
        "\ngetenv = ",
        "\ninitialdir = ",
        "\n+RequestFoo = ",
        "$(Item)",
        "GB",
    ),
    *"()[]'\"=,;*. \n\\a012\0é",
]


@given(text=st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join))
def test_any_submit_file_gives_jobs_or_an_input_error(text, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "any.sub"
    path.write_text(f"executable = x{text}\nqueue")

    with contextlib.suppress(InputError):
        assert "Requirements" in read_jobs(path, owner="alice", cwd=path.parent).ads[-1]


@needs_shared
def test_real_submit_files_convert():
    paths = [path for path in (SHARED / "real/submit").iterdir() if not path.name.startswith("manual-queue")]

    sizes = {path.stem: len(read_jobs(path, owner="alice").ads) for path in paths}

    gangs = {"manual-parallel-two-roles": 4, "mpi-hello": 4, "parallel-cpu": 2}
    assert sizes == dict.fromkeys(sizes, 1) | gangs
