"""The status page, as a real browser shows it."""

import os
import re
import shutil
import socket
import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest

from classads.ad import ClassAd
from negotiator.api.address import socket_address
from tests.daemon.running import Daemon, until

HOSTILE = '<img src=x onerror="document.title=1"><script>document.body.remove()</script>'
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --no-proxy-server --enable-logging=stderr"""
POLICY = "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true"
SLOT = """[ MyType = "Machine"; Name = "slot1@node{0}"; Machine = "node{0}"; PartitionableSlot = true;
    Cpus = 8; Memory = 16384; Disk = 99999999; Requirements = TARGET.RequestCpus <= Cpus;
    Rank = TARGET.VO =?= "cms"; MaxJobRetirementTime = 3600 ]"""


def jobs(count, group, cpus=1, **more):
    asks = {"Cmd": "/bin/true", "Requirements": True, "RequestCpus": cpus}
    return [ClassAd({**asks, "AccountingGroup": group, **more})] * count


def address_of(daemon):
    return re.search(r"http://127\.0\.0\.1:\d+", daemon.log)[0]


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Three owners, a gang that runs and one that waits, and a sponsor who evicts."""
    directory = tmp_path_factory.mktemp("page")
    (directory / "slots.ads").write_text("\n".join(map(SLOT.format, range(4))))
    daemon = Daemon(directory, POLICY, "--slots", directory / "slots.ads", "--listen", "0").start()
    try:
        daemon.submit(*jobs(4, "ligo.ana", 2, GangName="train", GangSize=4))
        daemon.submit(*jobs(18, "dune.ben"), *jobs(3, "osg.cy", 2))
        until(lambda: len(daemon.client.jobs(constraint="JobStatus == 2")) == 25)
        daemon.submit(*jobs(1, "cms.dee", VO="cms"))
        until(daemon.client.evictions)
        daemon.submit(*jobs(2, "ligo.ana", 8, GangName=HOSTILE, GangSize=2))
        daemon.submit(*jobs(30, "dune.ben", 4))
        daemon.wait_for_cycle()
        yield daemon
    finally:
        daemon.stop()


@pytest.fixture
def browser(tmp_path):
    """`browser(url, option)` gives what Chromium printed, and its console."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("NEGOTIATOR_REQUIRE_BROWSER") == "1" else pytest.skip)(
            "needs chromium"
        )
    flags = FLAGS.split()
    flags += [
        f"--user-data-dir={tmp_path}/profile",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []

    def visit(url, *options):
        done = subprocess.run([chromium, *flags, *options, url], capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stderr
        return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]

    return visit


def text_of(page, section):
    inside = re.search(rf'<section id="{section}">(.*?)</section>', page, re.S)[1]
    return " ".join(re.sub(r"<[^>]*>", " ", inside).split())


def test_a_browser_shows_every_part_and_users_text_stays_text(busy, browser):
    page, console = browser(address_of(busy), "--dump-dom")

    assert console == [], "nothing is refused by the page's own policy, its style least of all"
    assert "osg.cy@example.org 3 6 0" in text_of(page, "pool")
    assert "The resource that binds is CPUs" in text_of(page, "queue")
    assert re.search("last day .* dune .*last week .* dune .*last 30 days .* dune", text_of(page, "usage"))
    assert "retirement 1" in text_of(page, "queue")
    assert "train ligo.ana@example.org Ready" in text_of(page, "gangs")
    assert "cms.dee@example.org rank retiring" in text_of(page, "evictions")
    assert re.search(r"median [\d.]+ m?s", text_of(page, "cycles"))
    assert "&lt;script&gt;document.body.remove()&lt;/script&gt;" in text_of(page, "gangs")
    assert "<script" not in page and "<img" not in page


def test_the_page_may_load_nothing_and_holds_no_address(busy):
    with build_opener(ProxyHandler({})).open(address_of(busy)) as answer:
        rules, page = answer.headers["Content-Security-Policy"], answer.read().decode()

    assert rules.startswith("default-src 'none'; ") and "unsafe" not in rules and "script" not in rules
    assert "//" not in page


def test_the_socket_serves_the_page_of_an_empty_pool(tmp_path):
    daemon = Daemon(tmp_path, "").start()
    try:
        with socket.socket(socket.AF_UNIX) as link, socket_address(str(daemon.state)) as address:
            link.connect(address)
            link.sendall(b"GET / HTTP/1.0\r\n\r\n")
            answer = link.makefile("rb").read().decode()
    finally:
        daemon.stop()

    assert answer.startswith("HTTP/1.0 200")
    assert text_of(answer, "queue") == "Why jobs wait No job is waiting."
