"""Saved cycles: what is in one, and which are kept."""

import gzip
import os
import stat
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classads.ad import ClassAd
from classads.errors import InputError
from classads.parser import parse
from negotiator.cycle.negotiation import negotiate
from negotiator.model.requests import IdRange, ResourceRequest, SubmitterDemand
from negotiator.model.snapshot import Abilities, Snapshot
from negotiator.simulation.replay import replay
from negotiator.store import ad_blocks, ad_chunks
from negotiator.store.cycle_archive import CycleArchive
from negotiator.store.saved_cycles import numbers_in, path_of, read_cycle, read_summary
from policies.loading import load, load_text
from tests.cycle.scenario import NOW, accounts, jobs, slots
from tests.shared import DATA

DEFAULT = load_text("")
VALUES = st.sampled_from(
    [1, 1.0, True, -0.0, "1", "\udcff\n", None, [1, "a"], parse("a + 1"), parse("[ b = 2 ]")]
)


def keep(state, *snapshots, policy=DEFAULT):
    """As a daemon would, from its start to its stop."""
    archive = CycleArchive(state)
    for snapshot in snapshots:
        archive.offer(snapshot, policy, negotiate(snapshot, policy))
    archive.close()
    return numbers_in(state)


def eventful(cluster):
    return Snapshot(slots(1), jobs("alice", cluster=cluster), NOW)


def quiet(cluster, now=NOW):
    return Snapshot(slots(1), jobs("alice", cluster=cluster, cpus=9), now)


@given(st.lists(st.dictionaries(st.sampled_from("abc"), VALUES), max_size=12))
def test_ads_come_back_exactly(mappings):
    ads = [ClassAd(dict(sorted(mapping.items()))) for mapping in mappings]

    restored = ad_blocks.from_lines(*ad_blocks.to_lines(ads))

    assert sorted(str(ad.projected("abc")) for ad in restored) == sorted(map(str, ads))


def test_a_cycle_comes_back_with_its_memory_seed_and_policy(tmp_path):
    policy = load_text("LUCK = random(1000)\nNEGOTIATOR_PRE_JOB_RANK = $(LUCK)\nMATLAB_LIMIT = 2")
    circumstances = {
        "seed": 7,
        "abilities": Abilities(evict=False),
        "memory": accounts(bob={"real_priority": 9}),
    }
    snapshot = Snapshot(slots(300), jobs("alice", 260) + jobs("bob", 260, cluster=2), NOW, **circumstances)
    keep(tmp_path, snapshot, policy=policy)

    saved = read_cycle(path_of(tmp_path, 1))

    assert {name: getattr(saved.snapshot, name) for name in circumstances} == circumstances
    assert negotiate(saved.snapshot, saved.policy) == negotiate(snapshot, policy)
    assert saved.policy.concurrency_limit("matlab") == 2


def test_each_file_stands_alone_though_an_ad_is_encoded_about_once(tmp_path, monkeypatch):
    monkeypatch.setattr(ad_chunks, "_CHUNK_SIZE", 8)
    monkeypatch.setattr(ad_chunks, "_MOST_SMALL_CHUNKS", 2)
    encoded, to_lines = [], ad_blocks.to_lines
    monkeypatch.setattr(ad_blocks, "to_lines", lambda ads: encoded.extend(ads) or to_lines(ads))
    rng, pool, requests, snapshots = Random(1), slots(60), [], []
    for turn in range(1, 9):
        for place in rng.sample(range(len(pool)), 5):
            pool[place] = pool[place].updated({f"Extra{turn % 2}": turn})
        ids = IdRange(turn, 0, 2), IdRange(turn, 5)
        requests = [*requests[-2:], ResourceRequest(jobs("bob", cluster=turn)[0], 40, ids, "bob@elsewhere")]
        demand = {"bob@elsewhere": SubmitterDemand(500, 500.0)}
        snapshots.append(Snapshot(pool, jobs("alice", 2, 100), NOW, requests=tuple(requests), demand=demand))

    for number, snapshot in zip(keep(tmp_path, *snapshots), snapshots, strict=True):
        saved = read_cycle(path_of(tmp_path, number))

        assert sorted(saved.snapshot.slots, key=lambda ad: ad["Name"]) == list(snapshot.slots)
        assert negotiate(saved.snapshot, saved.policy) == negotiate(snapshot, DEFAULT)
    assert len(encoded) < 3 * len(pool)


def test_no_secret_is_saved_and_others_cannot_read_the_rest(tmp_path):
    (tmp_path / "site.conf").write_text("DB_URL = hush1\nUPLOAD = $ENV(KEY)\nSEC_PASSWORD_FILE = hush2")
    policy = load(tmp_path / "site.conf", environment={"KEY": "hush3", "_CONDOR_OTHER": "hush4"})
    queue = [
        job.updated(
            {"Env": f"hush{job['ProcId']}", "ScitokensValue": f"hush{job['ProcId']}", "RequestTokens": 0}
        )
        for job in jobs(
            "alice", 2, Environment="A=hush", Extra=parse('{ [ Environment = "hush"; Kept = 1 ] }')
        )
    ]
    pool = slots(
        2, ClaimId="<1.2.3.4>#hush", Capability="hush", ChildClaimIds=["hush"], AWS_Access_Key="hush"
    )

    keep(tmp_path, Snapshot(pool, queue, NOW), policy=policy)

    path = path_of(tmp_path, 1)
    text = gzip.decompress(path.read_bytes()).decode()
    assert "hush" not in text
    assert "RequestTokens" in text and "Kept" in text
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


def test_empty_and_unchanged_cycles_are_not_saved(tmp_path):
    empty = Snapshot(slots(1), [], NOW)

    assert keep(tmp_path, empty, quiet(1), quiet(1, NOW + 60), quiet(1, NOW + 120), eventful(2), empty) == [
        1,
        2,
    ]


def test_quiet_cycles_make_room_before_eventful_ones(tmp_path):
    keep(tmp_path, eventful(1))
    size = path_of(tmp_path, 1).stat().st_size
    room_for_three = load_text(f"SAVED_CYCLES_MAX_MB = {3.6 * size / 2**20}")

    assert keep(tmp_path, eventful(2), *map(quiet, range(3, 9)), policy=room_for_three) == [1, 2, 8]
    assert keep(tmp_path, eventful(9), eventful(10), policy=room_for_three) == [2, 9, 10]
    assert keep(tmp_path, eventful(11), policy=load_text("SAVED_CYCLES_MAX_MB = 0")) == []


def test_a_cycle_larger_than_the_limit_is_not_saved(tmp_path, caplog):
    assert keep(tmp_path, eventful(1), eventful(2), policy=load_text("SAVED_CYCLES_MAX_MB = 0.0001")) == []
    assert caplog.text.count("larger than SAVED_CYCLES_MAX_MB") == 1


def test_a_newer_format_is_refused_and_left_untouched(tmp_path):
    keep(tmp_path, eventful(1))
    path = path_of(tmp_path, 1)
    newer = gzip.compress(gzip.decompress(path.read_bytes()).replace(b'"version": 2', b'"version": 3', 1))
    path.write_bytes(newer)

    with pytest.raises(InputError, match="has version 3"):
        read_summary(path)
    assert keep(tmp_path, eventful(2), policy=load_text("SAVED_CYCLES_MAX_MB = 0")) == [1]
    assert path.read_bytes() == newer


@pytest.mark.parametrize("cut", [0, 5, 200, -300])
def test_a_damaged_file_is_bad_input(tmp_path, cut):
    keep(tmp_path, eventful(1))
    path = path_of(tmp_path, 1)
    os.truncate(path, cut % path.stat().st_size)

    with pytest.raises(InputError, match="not a saved cycle, or it is damaged"):
        read_cycle(path)


def test_a_cycle_saved_in_version_1_still_repeats():
    saved = read_cycle(DATA / "version-1.cycle.gz")

    result = replay(saved, saved.policy)

    assert [(it.job, it.by, it.reason) for it in result.plan.evictions] == [("1.0", "2.0", "rank")]
    assert (result.matches, result.evictions) == ([], [])
