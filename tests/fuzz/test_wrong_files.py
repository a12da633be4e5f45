"""A file in the wrong place, or none at all, gets a message that names the file and the cause."""

from pathlib import Path

import pytest

FILES = {
    "slots": 'MyType = "Machine"\nName = "s"\nCpus = 4\nMemory = 4096\nRequirements = true\n',
    "bare-slots": '[ Name = "s"; Cpus = 4; Requirements = true ]',
    "jobs": 'ClusterId = 1\nProcId = 0\nOwner = "ann"\nRequirements = true\n',
    "shouted-jobs": 'OWNER = "ann"\nRANK = 1\nMY_TAG = 2\nREQUIREMENTS = TRUE\n',
    "submit": "executable = /bin/true\nqueue 2\n",
    "policy": "START = true\nNEGOTIATOR_INTERVAL = 20\n",
    "templates": "use POLICY : AllVOsEqual\n",
    "manifest": "apiVersion: v1\nkind: Pod\n",
    "priorities": '{"ann@example.org": {"priority": 2}}',
    "table": "\n-- Schedd: a : <?> @ 12/25/26\nOWNER BATCH_NAME    SUBMITTED   DONE\nann   ID: 1  12/25 _\n",
    "csv": "sn,cpu_milli,memory_mib,gpu\nn1,32000,1024,2\n",
    "pasted": "```\nCpus = 1\n```\n",
    "binary": "\x7fELF\x02\x01\x01\0\0\0",
    "empty": "",
}


@pytest.fixture
def match(cli):
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("folder").mkdir()

    def run(option, file):
        options = {"--slots": "slots", "--jobs": "jobs", option: file}
        return cli(f"match {' '.join(map(' '.join, options.items()))}")

    return run


@pytest.mark.parametrize(
    ("option", "file", "cause"),
    [
        ("--slots", "jobs", "it holds jobs, not slots"),
        ("--slots", "submit", "looks like a submit file"),
        ("--slots", "policy", "looks like a policy"),
        ("--slots", "csv", "looks like a CSV file"),
        ("--slots", "pasted", "remove the ``` lines"),
        ("--jobs", "slots", "it holds slots, not jobs"),
        ("--jobs", "bare-slots", "it holds slots, not jobs"),
        ("--jobs", "policy", "looks like a policy"),
        ("--jobs", "templates", "looks like a policy"),
        ("--jobs", "priorities", "give it as --priorities"),
        ("--jobs", "table", "with -long"),
        ("--policy", "slots", "looks like ads"),
        ("--policy", "bare-slots", "looks like ads"),
        ("--policy", "submit", "looks like a submit file"),
        ("--policy", "manifest", "looks like a Kubernetes manifest"),
        ("--priorities", "slots", "no Accounting ad"),
    ],
)
def test_a_file_of_another_kind(match, option, file, cause):
    status, out, err = match(option, file)
    assert (status, out) == (2, "")
    assert err.startswith(f"error: {file}: ") and cause in err and "fix: " in err


@pytest.mark.parametrize("option", ["--slots", "--jobs", "--policy", "--priorities"])
def test_what_cannot_be_read(match, option):
    for file, cause in {
        "folder": "Is a directory",
        "missing": "No such file",
        "binary": "not a text",
    }.items():
        status, _, err = match(option, file)
        assert status == 2 and err.startswith(f"error: {file}: ") and cause in err
    assert match(option, "empty").status == 0


def test_an_ad_in_capitals_is_no_policy(match):
    assert "1 matched" in match("--jobs", "shouted-jobs").out


@pytest.mark.usefixtures("match")
def test_submit_files_fit_a_slot_that_has_no_version(cli):
    platform = cli("convert submit").out.partition("Requirements = ")[2].split('"')
    more = f'Arch = "{platform[1]}"\nOpSys = "{platform[3]}"\nDisk = 9999999\nHasFileTransfer = true\n'
    Path("slots").write_text(FILES["slots"] + more)
    assert "1 matched" in cli("match --slots slots --jobs submit").out


def test_admit_leaves_out_a_manifests_nodes_as_submit_does(cli):
    folder = Path(__file__).parents[2] / "examples" / "manifests"
    Path("all").write_text("---\n".join((folder / name).read_text() for name in ("nodes.yaml", "sweep.yaml")))
    assert cli("admit all --slots all --json").json["verdict"] != "reject"
