"""A job's `Requirements`: the user's own, and the clauses that condor_submit adds to them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from classads.ad import ClassAd
from classads.names import attributes_in
from classads.nodes import Expr, Logical, Parentheses, literal
from classads.parser import parse
from negotiator.model.jobs import Universe
from policies.catalog import detected

_URL_SCHEME = re.compile(r"(?:^|[,=])\s*(?:[a-z0-9.-]+\+)?([a-z][a-z0-9.-]*)://", re.IGNORECASE)
_CUSTOM_REQUEST = re.compile(r"request(?!(?:cpus|memory|disk)$)([a-z0-9]\w+)", re.IGNORECASE)
_SYSTEM_NAMES = {"opsys", "opsysandver", "opsyslongname", "opsysshortname", "opsysname", "opsyslegacy"}
_IMAGE_NEEDS = {"WantDockerImage": "HasDockerURL", "WantSIF": "HasSIF", "WantSandboxImage": "HasSandboxImage"}
_PER_FILE_ENCRYPTION = [f"{dont}Encrypt{way}Files" for dont in ("", "Dont") for way in ("Input", "Output")]
_SAME_FILE_SYSTEM = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_CONDOR_VERSION = "split(TARGET.CondorVersion)[1]"


def requirements(job: ClassAd, own: Expr | None) -> Expr:
    """Return the job's `Requirements`. A standard clause is omitted if `own` already tests its attribute."""
    parts: list[Expr] = [] if own is None else [Parentheses(own)]
    if job.integer("JobUniverse") != Universe.GRID:
        checked = frozenset() if own is None else attributes_in(own)
        kinds = (_platform, _standard_resources, _custom_resources, _files, _features)
        parts += [parse(clause) for kind in kinds for clause in kind(job, checked)]
    if len(parts) > 1:
        return Logical("&&", tuple(parts))
    return parts[0] if parts else literal(True)


def _platform(job: ClassAd, checked: frozenset[str]) -> Iterator[str]:
    if job.integer("JobUniverse") == Universe.JAVA:
        yield "TARGET.HasJava"
        return
    if "arch" not in checked:
        yield f"(TARGET.Arch == {literal(detected()['ARCH'])})"
    if job.flag("WantDocker"):
        yield "TARGET.HasDocker"
        if job.string("DockerNetworkType", "host") not in ("host", "none", "nat"):
            yield "StringListMember(My.DockerNetworkType, TARGET.DockerNetworks)"
    elif job.flag("WantContainer"):
        yield "TARGET.HasContainer"
        yield from (f"TARGET.{need}" for wish, need in _IMAGE_NEEDS.items() if job.flag(wish))
    elif not checked & _SYSTEM_NAMES:
        yield f"(TARGET.OpSys == {literal(detected()['OPSYS'])})"


def _standard_resources(job: ClassAd, checked: frozenset[str]) -> Iterator[str]:
    fits = "(TARGET.Disk >= RequestDisk)"
    if "disk" in checked:
        yield from [fits] if "RequestDisk" in job else []
    elif "RequestDisk" not in job:
        yield "(TARGET.Disk >= DiskUsage)"
    elif _may_exceed(job, "RequestDisk", 0):
        # Newer startds check the disk themselves. condor_submit asks for the version first, which is an
        # error on a slot that has none.
        is_vanilla = job.integer("JobUniverse") == Universe.VANILLA
        yield f'({fits} || versionGE({_CONDOR_VERSION}, "25.12.0"))' if is_vanilla else fits
    if _may_exceed(job, "RequestMemory", 1):
        yield "(TARGET.Memory >= RequestMemory)"
    if "cpus" not in checked and _may_exceed(job, "RequestCpus", 1):
        yield "(TARGET.Cpus >= RequestCpus)"


def _custom_resources(job: ClassAd, checked: frozenset[str]) -> Iterator[str]:
    for request in filter(None, map(_CUSTOM_REQUEST.fullmatch, sorted(job, key=str.lower))):
        name, resource = request[0], request[1]
        if resource.lower() in checked:
            continue
        value = job[name]
        if isinstance(value, str):
            yield from [f"regexp({name}, TARGET.{resource})"] if value else []
        elif isinstance(value, bool) or job.number(name, 1) <= 0:
            continue
        elif f"Require{resource}" in job:
            yield f"(countMatches(MY.Require{resource}, TARGET.Available{resource}) >= {name})"
        else:
            yield f"(TARGET.{resource} >= {name})"


def _may_exceed(job: ClassAd, name: str, amount: int) -> bool:
    entry = job.entry(name.lower())
    return entry is not None and not (isinstance(entry.value, int | float) and entry.value <= amount)


def _files(job: ClassAd, checked: frozenset[str]) -> Iterator[str]:
    if job.flag("EncryptExecuteDirectory") and "encryptexecutedirectory" not in checked:
        yield "TARGET.HasEncryptExecuteDirectory"
    if job.integer("JobUniverse") in (Universe.LOCAL, Universe.SCHEDULER):
        return
    mode = job.string("ShouldTransferFiles", "").upper()
    may_share = mode != "YES" and "filesystemdomain" not in checked
    if mode == "NO":
        yield from [_SAME_FILE_SYSTEM] if may_share else []
    elif not checked & {"hasfiletransfer", "hasjobtransferplugins"}:
        transfer = f"({' && '.join(_transfer_needs(job, checked))})"
        yield f"({_SAME_FILE_SYSTEM} || {transfer})" if may_share else transfer


def _transfer_needs(job: ClassAd, checked: frozenset[str]) -> Iterator[str]:
    plugins = job.string("TransferPlugins", "")
    yield "TARGET.HasJobTransferPlugins" if plugins else "TARGET.HasFileTransfer"
    if "hasperfileencryption" not in checked and any(name in job for name in _PER_FILE_ENCRYPTION):
        yield "TARGET.HasPerFileEncryption"
    on_success = job.string("WhenToTransferOutput") == "ON_SUCCESS"
    if on_success or "TransferCheckpoint" in job or job.flag("PreserveRelativePaths"):
        yield f'versioncmp({_CONDOR_VERSION}, "8.9.7") >= 0'
    if "hasfiletransferpluginmethods" not in checked:
        places = (
            job.string(name, "") for name in ("TransferInput", "OutputDestination", "TransferOutputRemaps")
        )
        brought = set(re.split(r"[\s,;]+", re.sub("=[^;]*", "", plugins).lower()))
        for scheme in sorted(set(_URL_SCHEME.findall(",".join(places).lower())) - brought):
            yield f'stringListIMember("{scheme}", TARGET.HasFileTransferPluginMethods)'


def _features(job: ClassAd, checked: frozenset[str]) -> Iterator[str]:
    if "DeferralTime" in job:
        yield from ["TARGET.HasJobDeferral"] if job.integer("JobUniverse") != Universe.LOCAL else []
        yield (
            "(((time() + ScheddInterval) >= (DeferralTime - DeferralPrepTime))"
            " && (time() < (DeferralTime + DeferralWindow)))"
        )
    if "SuccessCheckpointExitCode" in job and "hasselfcheckpointtransfers" not in checked:
        yield "TARGET.HasSelfCheckpointTransfers"
    if job.integer("CUDAVersion") is not None:
        yield "CUDAVersion <= TARGET.CUDAMaxSupportedVersion"
