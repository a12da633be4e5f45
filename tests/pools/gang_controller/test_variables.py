import json

from classads.ad import ClassAd
from negotiator.pools.gang_controller.variables import match_attributes
from tests.pools.gang_controller.scenario import Gang

ROLES = 'Roles = { [ Name = "worker"; Replicas = 2 ], [ Name = "boss" ] }'


def told(gang, *names):
    return [tuple(gang.told[proc][f"GANG_{name}"] for name in names) for proc in sorted(gang.told)]


def test_the_master_is_the_first_member_and_a_replacement_is_told_the_same():
    gang = Gang(ROLES).place()
    ((address, port),) = set(told(gang, "MASTER_ADDR", "MASTER_PORT"))
    assert (address, told(gang, "PORT")) == ("n0", [(str(int(port) + rank),) for rank in range(3)])
    assert told(gang.lose(1).place(), "MASTER_ADDR", "MASTER_PORT") == [(address, port)] * 3


def test_a_gang_may_name_its_master_and_its_port():
    gang = Gang(f'MasterRole = "boss"; MasterPort = 5000; {ROLES}').place()
    assert told(gang, "MASTER_ADDR", "MASTER_PORT") == [("n2", "5000")] * 3
    assert json.loads(gang.told[0]["GANG_ADDRESSES"]) == {
        "worker": ["n0:5001", "n1:5002"],
        "boss": ["n2:5000"],
    }


def test_each_inner_gang_has_its_own_master():
    gang = Gang(f'MasterRole = "boss"; Roles = {{ [ Name = "group"; Replicas = 2; {ROLES} ] }}').place()
    masters = told(gang, "MASTER_ADDR", "MASTER_PORT")
    assert masters == [("n2", gang.told[2]["GANG_PORT"])] * 3 + [("n5", gang.told[5]["GANG_PORT"])] * 3


def test_gangs_of_different_names_get_different_ports():
    gangs = [Gang(ClassAd({"GangName": name, "GangSize": 1})).place() for name in "abc"]
    assert len({gang.told[0]["GANG_MASTER_PORT"] for gang in gangs}) == 3


def test_each_member_names_its_own_files():
    gang = Gang(
        f'Out = "$(GangName).$(GangRole)-$(GangIndex).out"; Err = "e.$(Cluster).$(process)$(x)"; {ROLES}'
    )
    assert [(job["Out"], job["Err"]) for job in gang.jobs.values()] == [
        ("g.worker-0.out", "e.7.0$(x)"),
        ("g.worker-1.out", "e.7.1$(x)"),
        ("g.boss-0.out", "e.7.2$(x)"),
    ]


def test_a_match_never_carries_a_line_break():
    assert match_attributes({"GANG_NAME": "a b\nc\\", "_CONDOR_NPROCS": "2"}) == {
        "NegotiatorMatchExprGANG_NAME": "a b_c_",
        "NegotiatorMatchExprGANG_ENVIRONMENT": "GANG_NAME=a' 'b_c_ _CONDOR_NPROCS=2",
    }
