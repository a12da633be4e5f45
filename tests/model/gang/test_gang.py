import subprocess
import sys

import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.ad import read_gang
from negotiator.model.gang.members import expand, gang_key, gang_of, position_of, positions, role_of
from negotiator.model.jobs import job_id

TRAIN = """
    RequestMemory = 4096; Workers = 4; TerminationDelay = 60;
    Roles = { [ Name = "ps"; Replicas = 2; RequestMemory = 1 ],
              [ Name = "worker"; Replicas = 2 * Workers; MinAvailable = 6; StartsAfter = { "PS" } ] };
    Pack = { [ By = TARGET.Rack ], [ By = TARGET.Machine; Roles = { "worker" }; Required = false ] }"""
SERVING = """
    Roles = { [ Name = "prefill"; Replicas = 3; MinAvailable = 1;
                Roles = { [ Name = "leader" ], [ Name = "worker"; Replicas = 2; StartsAfter = "leader" ] } ],
              [ Name = "decode"; Replicas = 2;
                Roles = { [ Name = "leader" ],
                          [ Name = "shard"; Replicas = 2; Roles = { [ Name = "gpu" ] } ] } ] }"""


def ad(text):
    return ClassAd(f'[ MyType = "Gang"; Name = "g"; ClusterId = 7; Owner = "ann"; {text} ]')


def test_members_are_numbered_as_written_and_inherit_what_their_role_does_not_override():
    jobs = expand(ad(TRAIN))

    assert [job_id(job) for job in jobs] == [f"7.{proc}" for proc in range(10)]
    told = [(job["GangName"], job["GangRole"], job["GangIndex"], job["RequestMemory"]) for job in jobs[1:3]]
    assert told == [("g", "ps", 1, 1), ("g", "worker", 0, 4096)]
    assert jobs[0]["Requirements"] is True
    assert not any(name in jobs[0] for name in ("Roles", "Pack", "Replicas", "Name"))


def test_a_member_tells_its_gang_even_after_being_written_out():
    gang = read_gang(ad(TRAIN))
    job = ClassAd(str(expand(ad(TRAIN))[5]))

    assert gang_of(job) == gang
    assert (gang.size, gang.minimum, gang.termination_delay) == (10, 8, 60)
    assert role_of(job, gang).starts_after == (("ps",),)


def test_a_minimum_on_the_gang_makes_its_roles_optional():
    gang = read_gang(
        ad('MinAvailable = 3; Roles = { [ Name = "a"; Replicas = 4 ], [ Name = "b"; MinAvailable = 1 ] }')
    )

    assert ([role.min_available for role in gang.roles], gang.minimum) == ([0, 1], 3)


def test_inner_gangs_may_use_the_same_role_names():
    gang, jobs = read_gang(ad(SERVING)), expand(ad(SERVING))

    assert (gang.size, gang.minimum) == (15, 9)
    assert [job["GangRole"] for job in jobs[8:11]] == ["worker", "decode.leader", "gpu"]
    assert gang.roles[0].roles[1].starts_after == (("prefill", "leader"),)
    assert [position_of(gang, role_of(job, gang), job["GangIndex"]) for job in jobs] == list(positions(gang))


def test_a_name_and_a_size_make_a_gang_of_plain_jobs_and_nothing_else_does():
    job = ClassAd({"Owner": "ann", "GangName": "g", "GangSize": 3})

    assert gang_of(job).minimum == 3
    assert gang_key(ClassAd('[ Owner = "ann"; Gang = "of four"; GangName = undefined ]')) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            'Roles = { [ Name = "a"; StartsAfter = { "b" } ], [ Name = "b"; StartsAfter = { "a" } ] }',
            "a -> b -> a",
        ),
        ('Roles = { [ Name = "a"; Roles = { [ Name = "b"; StartsAfter = { "a" } ] } ] }', "makes a loop"),
        ('Roles = { [ Name = "a"; StartsAfter = { "x" } ] }', "unknown role x"),
        ('Roles = { [ Name = "a" ] }; Pack = { [ By = TARGET.Rack; Roles = { "x" } ] }', "unknown role x"),
        (
            'Roles = { [ Name = "a"; Replicas = 2; MinAvailable = 3 ] }',
            "MinAvailable = 3, above its Replicas = 2",
        ),
        ('Roles = { [ Name = "a" ] }; MinAvailable = 2', "MinAvailable = 2 is above"),
        ('Roles = { [ Name = "a" ], [ Name = "A" ] }', "two roles named"),
        ("Roles = { [ Replicas = 2 ] }", "no Name"),
        ("Roles = {}", "is empty"),
        ('Roles = { "a" }', "list of ads"),
        ("Replicas = 0", "no members"),
        ("Replicas = -1", "whole number"),
        ('Replicas = "4"', "whole number"),
        ("Replicas = 9; MaxReplicas = 4", "above its MaxReplicas"),
        ("Replicas = 1e12", "more than the limit"),
        (
            'Roles = { [ Name = "a"; Replicas = 9999; Roles = { [ Name = "b"; Replicas = 99 ] } ] }',
            "the limit",
        ),
        ('Roles = { [ Name = "a"; ' * 5 + "] }" * 5, "nested more than 4"),
        ('Pack = { [ By = "Rack" ] }', "an expression over the slot"),
        ("Spread = { [ By = TARGET.Rack; MaxSkew = 0 ] }", "at least 1"),
        ('Pack = { [ By = TARGET.Rack; Required = "no" ] }', "true or false"),
        ("Pack = { [ By = TARGET.Rack; Requird = false ] }", "unknown attribute Requird"),
        ('NumaPolicy = "single"', "single-numa"),
    ],
)
def test_a_malformed_gang_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=f"^gang g: .*{cause}"):
        expand(ad(text))


def test_the_model_loads_no_numpy():
    check = "import sys, negotiator.model.gang.members; sys.exit('numpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
