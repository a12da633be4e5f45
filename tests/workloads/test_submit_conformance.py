"""Submit files, with the ads that `condor_submit -dry-run` 25.14.1 made of them on X86_64 Linux."""

import json

import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.workloads import command_line
from negotiator.workloads.reading import read_jobs
from policies.catalog import detected
from tests.shared import DATA

CASES = [json.loads(line) for line in (DATA / "workloads/submit-cases.jsonl").read_text().splitlines()]

# What a schedd keeps for itself, and what only HTCondor's shadow and starter read.
NOT_OURS = {
    *("Owner", "CurrentHosts", "ExitStatus", "ExitBySignal"),
    *("JobSubmitFile", "JobSubmitMethod", "JobNotification", "JobLeaseDuration", "LeaveJobInQueue"),
    *("WantIOProxy", "JobRequiresSandbox"),
    *("WantFTOnCheckpoint", "WantTransferPluginMethods", "ContainerImageSource", "ContainerImageFullPath"),
    *("TransferIn", "TransferOut", "TransferErr", "EnvDelim"),
}
BOOKKEEPING = ("Total", "Last", "Stream", "Transform")
GANG = {"Gang", "GangName", "GangRole", "GangIndex", "Node"}
COMMAND_LINE = {"Args", "Arguments", "Env", "Environment"}
# We ask for the disk first, so that a slot needs no version.
NEW_STARTD, DISK_FITS = 'versionGE(split(TARGET.CondorVersion)[1],"25.12.0")', "(TARGET.Disk >= RequestDisk)"


def comparable(ad):
    ignored = NOT_OURS | GANG | COMMAND_LINE
    texts = {name: ad.text(name) for name in ad if name not in ignored and not name.startswith(BOOKKEEPING)}
    if texts.get("KillSig") == '"SIGTERM"':
        del texts["KillSig"]
    return texts | {"argv": command_line.arguments(ad), "environment": command_line.environment(ad)}


def recorded_jobs(case, folder):
    def as_ad(attributes):
        text = "\n".join(f"{name} = {value}" for name, value in attributes.items())
        text = text.replace(f"{NEW_STARTD} || {DISK_FITS}", f"{DISK_FITS} || {NEW_STARTD}")
        return ClassAd(text.replace("/cwd", str(folder)).replace("X86_64", detected()["ARCH"]))

    return [as_ad(case["ads"][0] | changes) for changes in case["ads"] if "ProcId" in changes]


def converted(case, folder, monkeypatch):
    for name, text in case["files"].items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    options = {"environment": {}, "file_system_domain": "example.org", "allow_commands": True}
    return read_jobs("main.sub", owner="alice", **options).ads


@pytest.mark.parametrize("case", [case for case in CASES if "ads" in case], ids=lambda case: case["id"])
def test_ads_agree_with_condor_submit(case, tmp_path, monkeypatch):
    ours = converted(case, tmp_path, monkeypatch)

    assert list(map(comparable, ours)) == list(map(comparable, recorded_jobs(case, tmp_path)))


@pytest.mark.parametrize("case", [case for case in CASES if "error" in case], ids=lambda case: case["id"])
def test_what_condor_submit_refuses_is_refused_with_a_place_and_a_fix(case, tmp_path, monkeypatch):
    with pytest.raises(InputError) as refusal:
        converted(case, tmp_path, monkeypatch)

    assert (refusal.value.file, bool(refusal.value.line), bool(refusal.value.fix)) == ("main.sub", True, True)
