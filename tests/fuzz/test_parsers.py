"""Each parser reads damaged input or refuses it with an InputError."""

import gzip
import json
from pathlib import Path

import pytest

import classads
from classads.formats.reading import read_ads
from classads.formats.writing import write
from classads.parser import parse, parse_old
from classads.unparser import unparse
from classads.values import to_bytes
from negotiator.workloads.priorities import read_priorities
from negotiator.workloads.reading import read_jobs
from negotiator.workloads.traces.reading import read_machines, read_trace
from policies.loading import load_text
from policies.startd import divide
from tests.fuzz.fuzzing import damaged, damaged_bytes, fuzz, strict_json
from tests.shared import DATA
from tests.workloads.traces.test_reading import CERIT, NODES, PODS, SWF

EXAMPLES = Path(__file__).parents[2] / "examples"
FORMATS = ("long", "new", "json", "xml")
ADS = """[ Name = "a\\"b"; Cpus = 4; Load = -0.5e3; On = true; Rank = TARGET.X ?: size(Name); No = undefined;
           Tags = { 1, "two", [ x = error ] }; At = absTime("2025-01-31T09:30:00-06:00"); For = relTime(90) ]
         [ Name = "c" ]"""


def recorded(name):
    data = (DATA / name).read_bytes()
    return [json.loads(line) for line in (gzip.decompress(data) if ".gz" in name else data).splitlines()]


def examples(pattern):
    return [path.read_text() for path in sorted(EXAMPLES.rglob(pattern))]


def one_of(texts):
    return lambda rng: damaged(rng.choice(texts), rng)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(content):
        Path("file").write_bytes(to_bytes(content) if isinstance(content, str) else content)
        return "file"

    return save


def test_expressions():
    def use(text):
        expression = parse(text)
        classads.evaluate(text, my={"a": 1}, target={"b": "x"}, now=0)
        parse(unparse(expression))
        parse_old(text)

    fuzz(1000, one_of([case["expr"] for case in recorded("classads/expressions.jsonl.gz")]), use)


@pytest.mark.parametrize("form", FORMATS)
def test_ad_files(form):
    def use(text):
        ads = read_ads(text)
        written = {other: write(ads, other) for other in FORMATS}
        strict_json(written["json"] or "[]")
        [dict(ad) for ad in ads]

    fuzz(300, one_of([write(read_ads(ADS), form)]), use)


def test_packed_and_wide_files(saved):
    files = [gzip.compress(ADS.encode(), mtime=0), ADS.encode("utf-16"), ADS.encode("utf-32")]
    fuzz(200, lambda rng: damaged_bytes(rng.choice(files), rng), lambda data: classads.read(saved(data)))


@pytest.mark.usefixtures("saved")
def test_configuration():
    cases = recorded("policies/config-cases.jsonl") + recorded("policies/more-cases.jsonl")
    texts = [text for case in cases for text in case["files"].values()] + examples("*.conf") * 10
    fuzz(150, one_of(texts), lambda text: divide(load_text(text), cpus=4, memory=4096, disk=10**6))


def test_submit_files(saved):
    texts = [case["files"]["main.sub"] for case in recorded("workloads/submit-cases.jsonl")]
    fuzz(200, one_of(texts), lambda text: write(read_jobs(saved(text), environment={}).ads, "long"))


def test_manifests(saved):
    fuzz(
        80, one_of(examples("*.yaml")), lambda text: write(read_jobs(saved(text), add_ids=False).ads, "long")
    )


def test_traces(saved):
    history = "ClusterId ProcId Owner QDate RemoteWallClockTime RequestCpus\n7 0 ann 100 50.0 2\n"
    fuzz(400, one_of([PODS, SWF, CERIT, history]), lambda text: read_trace(saved(text)))
    fuzz(100, one_of([NODES]), lambda text: read_machines(saved(text)))


def test_priorities(saved):
    texts = [
        '{"ann@x": {"priority": 2.5, "factor": 1000, "ceiling": 4, "floor": 1}, "bob@x": {}}',
        'MyType = "Accounting"\nName = "ann@x"\nPriority = 500.0\nPriorityFactor = 1000.0\nCeiling = -1\n',
    ]
    fuzz(300, one_of(texts), lambda text: read_priorities(saved(text)))
