"""Reading and writing against what HTCondor 25.14.1 read and printed."""

import gzip
import json

import pytest

from classads.errors import InputError
from classads.files import read_text
from classads.formats.reading import format_of, read, read_ads
from classads.formats.writing import write
from tests.classads.recorded import as_recorded
from tests.shared import DATA, SHARED, needs_shared

with gzip.open(DATA / "classads" / "formats.jsonl.gz", "rt", encoding="utf-8") as lines:
    CASES = {case["id"]: case for case in map(json.loads, lines)}
VALID = [name for name, case in CASES.items() if "ads" in case]
AS_PRINTED = {case["format"]: case["text"] for name, case in CASES.items() if "as-printed" in name}
FORMS = ["long", "new", "json", "xml"]


def recorded(ad):
    return {name: as_recorded(value) | {"unparsed": ad.text(name)} for name, value in ad.items()}


@pytest.mark.parametrize("name", VALID)
def test_text_gives_the_recorded_ads(name):
    case = CASES[name]
    assert format_of(case["text"]) == case["format"]
    assert list(map(recorded, read_ads(case["text"]))) == case["ads"]


@pytest.mark.parametrize("name", sorted(CASES.keys() - VALID))
def test_what_htcondor_cannot_read_is_refused_with_its_place(name):
    with pytest.raises(InputError, match=r"^pool\.ads:[12]:"):
        read_ads(CASES[name]["text"], "pool.ads")


@pytest.mark.parametrize("source", FORMS)
@pytest.mark.parametrize("form", FORMS)
def test_ads_from_any_format_print_as_condor_status_prints_them(source, form):
    assert write(read_ads(AS_PRINTED[source]), form) == AS_PRINTED[form]


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("condor_q-long.txt", "long"),
        ("condor_q-json.json", "json"),
        ("condor_q-xml.xml", "xml"),
        ("condor_status-long.txt", "long"),
        ("condor_status-json.json", "json"),
    ],
)
def test_tool_output_prints_back_the_same_even_by_way_of_json(name, form):
    path = DATA / "tool-output" / f"{name}.gz"
    ads = read(path)
    # In XML, condor_status leaves an empty line after each ad, and condor_q does not.
    printed = read_text(path).replace("\n</c>\n", "\n</c>\n\n")
    assert write(ads, form) == printed
    assert write(read_ads(write(ads, "json")), form) == printed


@needs_shared
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("cms-2014-glideins.xml", 7),
        ("fermigrid-2017-job1.ads", 1),
        ("htcondor-ce-2013-job.ads", 1),
        ("ospool-2026-accounting.ads", 4),
        ("ospool-2026-slots.ads.gz", 95),
        ("wisc-pslot-family.ads", 5),
    ],
)
def test_real_files_load_and_survive_every_format(name, count):
    ads = read(SHARED / "real" / "ads" / name)
    assert len(ads) == count
    for form in FORMS:
        again = read_ads(write(ads[:5], form))
        assert write(again, "xml") == write(ads[:5], "xml")
