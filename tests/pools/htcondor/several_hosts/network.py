"""Machines with HTCondor's packaged configuration, on a network of their own where only port 9618 is open.

An outer network namespace holds the bridge. Each machine has its own network, host name, processes, /etc and
/var, so the paths are those of a real installation.
"""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.daemon.running import NEGOTIATOR
from tests.pools.htcondor.private_pool import JOB, installed_root

DOMAIN = "example.org"
PROGRAM = "/var/lib/condor_negotiator"

_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# What HTCondor needs to run in a namespace, on a machine that it shares.
_CONFINED = """
ENABLE_KERNEL_TUNING = false
BASE_CGROUP =
RUNBENCHMARKS = false
MOUNT_UNDER_SCRATCH =
STARTD_DETECT_GPUS =
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
FS_LOCAL_DIR = /var/tmp
"""


@contextmanager
def private_network(suite):
    root = installed_root(suite)
    bridge = "ip link add name bridge type bridge && ip link set dev bridge up && echo ready && read _"
    with _held(["unshare", "--net", "sh", "-c", bridge]) as holder, ExitStack() as cleanup:
        yield Network(root, holder.pid, cleanup)


@contextmanager
def _held(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "ready\n"
        yield holder


class Network:
    def __init__(self, root, pid, cleanup):
        self.hosts = []
        self._root, self._pid, self._cleanup = root, pid, cleanup

    def add(self, name, config, *, versions=(4,), reachable=True):
        """A machine on which HTCondor is not yet started. Unless `reachable`, nobody can connect to it."""
        namespaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command = ["unshare", *namespaces, Path(__file__).with_name("host"), self._root, f"{name}.{DOMAIN}"]
        host = Host(name, self._root, self._cleanup.enter_context(_held(command)))
        self.hosts.append(host)
        number = len(self.hosts)
        cable = (
            f"ip link add name {name} type veth peer name eth0 netns {host.pid}\n"
            f"ip link set dev {name} master bridge up"
        )
        subprocess.run(["nsenter", f"--target={self._pid}", "--net", "sh", "-ec", cable], check=True)
        for version in versions:
            address = f"192.0.2.{number}" if version == 4 else f"2001:db8::{number}"
            host.addresses.append(address)
            host.shell(f"ip address add {address}/{'24' if version == 4 else '64 nodad'} dev eth0")
            host.shell(_firewall(version, reachable))
        host.shell("ip link set dev eth0 up")
        host.file("/etc/condor/config.d/01-confined").write_text(_CONFINED)
        host.configure("02-role", config)
        names = [f"{address} {it.name}.{DOMAIN} {it.name}" for it in self.hosts for address in it.addresses]
        for each in self.hosts:
            each.file("/etc/hosts").write_text("\n".join(["127.0.0.1 localhost", *names, ""]))
        return host


def _firewall(version, reachable):
    """Routing rules that silently drop what arrives, unless it is to or from port 9618."""
    opened = ["sport", *(["dport"] if reachable else [])]
    rules = [
        *(f"add pref 10 iif eth0 ipproto tcp {port} 9618 lookup local" for port in opened),
        *(f"add pref 20 iif eth0 ipproto {protocol} blackhole" for protocol in ("tcp", "udp")),
        "add pref 30 lookup local",
        "del pref 0",
    ]
    return "\n".join(f"ip -{version} rule {rule}" for rule in rules)


class Host:
    def __init__(self, name, root, holder):
        self.name, self.pid, self.addresses = name, holder.pid, []
        self._root, self._holder = root, holder
        children = f"--pid=/proc/{self.pid}/ns/pid_for_children"
        self._inside = ["nsenter", f"--target={self.pid}", "--net", "--uts", "--mount", children]

    def file(self, path):
        """One of the machine's files, as it is named from outside."""
        return Path(f"/proc/{self.pid}/root{path}")

    def log(self, name):
        path = self.file(f"/var/log/condor/{name}")
        return path.read_text(errors="replace") if path.exists() else ""

    def configure(self, name, text):
        self.file(f"/etc/condor/config.d/{name}").write_text(text)

    def shell(self, script):
        """Run a script there, with this machine's programs."""
        subprocess.run([*self._inside, "sh", "-ec", script], check=True, timeout=60, env={"PATH": _PATH})

    def attempt(self, *command, user="root", stdin=None):
        """Run one of HTCondor's tools."""
        chroot = ["chroot", f"--userspec={user}", self._root, "env", "--chdir=/tmp"]
        return self._run([*chroot, *command], stdin)

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def negotiator(self, *arguments):
        """Run one of our commands."""
        return self._run([*NEGOTIATOR, *arguments], None)

    def ads(self, *command, attributes):
        return json.loads(self.attempt(*command, "-json", "-attributes", attributes).stdout or "[]")

    def submit(self, user, lines="", count=1):
        """Jobs that sleep. Returns their cluster."""
        printed = self.run("condor_submit", "-terse", "-", user=user, stdin=f"{JOB}{lines}\nqueue {count}\n")
        return int(re.match(r"\d+", printed)[0])

    def running(self, cluster):
        """The machines on which the cluster's jobs run."""
        constraint = f"ClusterId == {cluster} && JobStatus == 2 && isString(RemoteHost)"
        jobs = self.ads("condor_q", "-allusers", "-constraint", constraint, attributes="RemoteHost")
        return [job["RemoteHost"].partition("@")[2].partition(".")[0] for job in jobs]

    def join(self, password):
        """Give it the pool's signing key and a token, as get_htcondor does."""
        self.run("condor_store_cred", "add", "-c", "-i", "-", stdin=password)
        self.add_token("pool", self.run("condor_token_create", "-identity", f"condor@{DOMAIN}"))

    def add_token(self, name, token):
        self.file(f"/etc/condor/tokens.d/{name}").touch(0o600)
        self.file(f"/etc/condor/tokens.d/{name}").write_text(token)

    def install_negotiator(self):
        """HTCondor lives in a chroot that has no Python. The machine's first process is outside of that."""
        program = f'#!/bin/sh\nexec /usr/sbin/chroot /proc/1/root {shlex.join(NEGOTIATOR)} "$@"\n'
        self.file(PROGRAM).write_text(program)
        self.file(PROGRAM).chmod(0o755)

    def pull_the_plug(self):
        """End all its processes at once. Nobody is told."""
        self.shell("ip link set dev eth0 down")
        self._holder.stdin.close()
        self._holder.wait(60)

    def _run(self, command, stdin):
        environment = {"PATH": _PATH, "HOME": "/var/tmp"}
        command = [*self._inside, *map(str, command)]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=environment, timeout=180
        )
