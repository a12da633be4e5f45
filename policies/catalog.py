"""The list of all declared knobs, and the macros that exist before any file is read."""

from __future__ import annotations

import functools
import os
import platform
import pwd
from collections.abc import Mapping

from policies.access import USERS
from policies.accountant import AccountantKnobs
from policies.groups import GROUP_NAMES, GroupConfig
from policies.knobs import Knob, declared
from policies.language.conditions import HTCONDOR_VERSION
from policies.limits import LIMIT, SCOPE_DEFAULT
from policies.local_files import LOCAL_KNOBS
from policies.manifests import ManifestKnobs
from policies.policy import Policy
from policies.real_pool import NetworkKnobs, PoolKnobs, SecurityKnobs
from policies.schedd import SCHEDD_KNOBS
from policies.startd import MACHINE_KNOBS, SlotRules
from policies.user_maps import USER_MAP_KNOBS

SECTIONS: dict[str, list[Knob[object]]] = {
    "Negotiator": [*declared(Policy).values()],
    "Groups": [GROUP_NAMES, *declared(GroupConfig).values()],
    "Concurrency limits": [LIMIT, SCOPE_DEFAULT],
    "Maps": USER_MAP_KNOBS,
    "Who may use what": [*USERS.values()],
    "In an HTCondor pool": [*declared(PoolKnobs).values()],
    "Accounts and ads in an HTCondor pool": [*declared(AccountantKnobs).values()],
    "Security in an HTCondor pool": [*declared(SecurityKnobs).values()],
    "The network of an HTCondor pool": [*declared(NetworkKnobs).values()],
    "Dividing the machine": MACHINE_KNOBS,
    "Slot rules": [*declared(SlotRules).values()],
    "Rules for all jobs of the embedded pool": SCHEDD_KNOBS,
    "Manifests": [*declared(ManifestKnobs).values()],
    "Further files": LOCAL_KNOBS,
}

_SUBSYSTEMS = ("Master", "Collector", "Negotiator", "Schedd", "Startd", "Starter", "Shadow", "Tool", "Submit")

# HTCondor's defaults for the macros that policies and its templates are commonly built from.
_HELPERS = {
    "MINUTE": "60",
    "HOUR": "3600",
    "StateTimer": "(time() - EnteredCurrentState)",
    "ActivityTimer": "(time() - EnteredCurrentActivity)",
    "BenchmarkTimer": "(time() - LastBenchmark)",
    "MaxVacateTime": "10 * $(MINUTE)",
    "MaxSuspendTime": "10 * $(MINUTE)",
    "StartIdleTime": "15 * $(MINUTE)",
    "ContinueIdleTime": "5 * $(MINUTE)",
    "BackgroundLoad": "0.3",
    "HighLoad": "0.5",
    "STANDARD": "1",
    "VANILLA": "5",
    "MPI": "8",
    "VM": "13",
    **{
        f"Is{name}": f"(TARGET.JobUniverse == $({name.upper()}))"
        for name in ("Standard", "Vanilla", "MPI", "VM")
    },
    "SmallJob": "(TARGET.ImageSize <  (15 * 1024))",
    "MediumJob": "(TARGET.ImageSize >= (15 * 1024) && TARGET.ImageSize < (50 * 1024))",
    "BigJob": "(TARGET.ImageSize >= (50 * 1024))",
    "WANT_SUSPEND": "False",
    "SUSPEND": "False",
    "CONTINUE": "True",
    "IS_OWNER": "False",
    "CLAIM_WORKLIFE": "1200",
    "MODIFY_REQUEST_EXPR_REQUESTCPUS": "quantize(RequestCpus,{1})",
    "MODIFY_REQUEST_EXPR_REQUESTMEMORY": "quantize(RequestMemory,{128})",
    "CONSUMPTION_CPUS": "quantize(target.RequestCpus,{1})",
    "CONSUMPTION_MEMORY": "quantize(target.RequestMemory,{128})",
    "CONSUMPTION_DISK": "quantize(target.RequestDisk,{1024})",
    "CONSUMPTION_POLICY": "false",
    "SYSTEM_STARTD_ATTRS": "COLLECTOR_HOST_STRING DedicatedScheduler",
    "JOB_DEFAULT_REQUESTCPUS": "1",
    "JOB_DEFAULT_REQUESTMEMORY": "128",
    "DETECTED_CPUS_LIMIT": "$(DETECTED_CPUS)",
    "DAEMON_LIST": "MASTER",
    "COLLECTOR_HOST": "$(CONDOR_HOST)",
    "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS,IDTOKENS,KERBEROS,SCITOKENS,SSL",
    "SEC_PASSWORD_DIRECTORY": "$(ETC)/passwords.d",
    "SEC_TOKEN_SYSTEM_DIRECTORY": "$(ETC)/tokens.d",
    "SEC_SYSTEM_KNOWN_HOSTS": "$(ETC)/known_hosts",
    "TRUST_DOMAIN_CAFILE": "$(ETC)/trust_domain_ca.pem",
    "AUTH_SSL_AUTOGENERATE_CERTFILE": "$(ETC)/hostcert.pem",
    "AUTH_SSL_AUTOGENERATE_KEYFILE": "$(ETC)/hostkey.pem",
    "AUTH_SSL_SERVER_CERTFILE": "/etc/pki/tls/certs/localhost.crt,$(AUTH_SSL_AUTOGENERATE_CERTFILE)",
    "AUTH_SSL_SERVER_KEYFILE": "/etc/pki/tls/private/localhost.key,$(AUTH_SSL_AUTOGENERATE_KEYFILE)",
    "ALLOW_CLIENT": "*",
    "NEGOTIATOR_LOG": "$(LOG)/NegotiatorLog",
    "SHARED_PORT_PORT": "$(COLLECTOR_PORT)",
    "FILESYSTEM_DOMAIN": "$(FULL_HOSTNAME)",
    "NEGOTIATOR_INFORM_STARTD": "false",
    "NEGOTIATOR_MAX_TIME_PER_CYCLE": "1200",
    "NEGOTIATOR_MAX_TIME_PER_SUBMITTER": "60",
    "NEGOTIATOR_MAX_TIME_PER_PIESPIN": "120",
    "NEGOTIATOR_RESOURCE_REQUEST_LIST_SIZE": "200",
    "RELEASE_DIR": "/usr",
    "BIN": "$(RELEASE_DIR)/bin",
    "SBIN": "$(RELEASE_DIR)/sbin",
    "LIB": "$(RELEASE_DIR)/lib",
    "LIBEXEC": "$(RELEASE_DIR)/libexec",
    "LOCAL_DIR": "$(TILDE)",
    "LOG": "$(LOCAL_DIR)/log",
    "SPOOL": "$(LOCAL_DIR)/spool",
    "ETC": "$(LOCAL_DIR)",
    "LOCK": "$(LOG)",
    "RUN": "$(LOCK)",
    "INCLUDE": "$(RELEASE_DIR)/include",
    "NETWORK_INTERFACE": "*",
    "EXECUTE": "$(LOCAL_DIR)/execute",
    "IsWindows": "false",
    "CONDOR_VERSION": ".".join(map(str, HTCONDOR_VERSION)),
    **{f"Is{name}": "false" for name in _SUBSYSTEMS},
    **{f"{name}.Is{name}": "true" for name in _SUBSYSTEMS},
}


@functools.cache
def defaults() -> Mapping[str, str]:
    """Return the default text of each built-in macro, by lower-cased name."""
    knobs = [knob for section in SECTIONS.values() for knob in section if "<" not in knob.name]
    visible = {knob.name: knob.default for knob in knobs if knob.default and not knob.implied}
    return {name.lower(): text for name, text in (_HELPERS | visible).items()}


@functools.cache
def detected() -> Mapping[str, str]:
    """Return the macros that describe this machine, such as `DETECTED_CPUS`. `host.py` has its names."""
    cpus = str(os.cpu_count() or 1)
    system = platform.system().upper()
    return {
        "UNAME_ARCH": platform.machine(),
        "UNAME_OPSYS": platform.system(),
        "UTSNAME_NODENAME": platform.node(),
        "UTSNAME_SYSNAME": platform.system(),
        "UTSNAME_RELEASE": platform.release(),
        "UTSNAME_MACHINE": platform.machine(),
        "REAL_UID": str(os.getuid()),
        "REAL_GID": str(os.getgid()),
        "ARCH": platform.machine().replace("x86_64", "X86_64"),
        "OPSYS": system.replace("DARWIN", "macOS"),
        "IsLinux": str(system == "LINUX").lower(),
        "DETECTED_CPUS": cpus,
        "DETECTED_CORES": cpus,
        "DETECTED_PHYSICAL_CPUS": cpus,
        "DETECTED_MEMORY": str(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20),
        "CondorIsAdmin": str(os.geteuid() == 0).lower(),
        "USERNAME": _account(os.geteuid()),
        "TILDE": os.path.expanduser("~condor").removeprefix("~condor"),
    }


def _account(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
