import pytest

from classads.parser import parse
from negotiator.pools.htcondor.cedar.access import Authorization, Level, Peer
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.messages import MessageWriter
from tests.pools.htcondor.cedar.test_bad_peers import reader


def wire(**attributes):
    return reader(bytes(MessageWriter(sized=True).ad(attributes))).ad()


def test_an_ad_crosses_the_wire_whatever_the_length_of_its_lines():
    texts = {f"S{length}": "é" + "x" * length for length in (0, 243, 244, 245, 70_000)}

    ad = AdDecoder().decode(wire(Quoted='say "hi"', Sum=parse("1 + 2"), **texts))

    assert dict(ad) == {"Quoted": 'say "hi"', "Sum": 3, **texts}


@pytest.mark.parametrize("length", [0, 248, 249, 250, 505])
def test_ads_in_a_row_are_told_apart_with_or_without_their_types(length):
    first, second = {"A": "x" * length, "B": "\x01"}, {"C": 1}
    typed = MessageWriter(sized=True).ad(first, typed=False).string("Machine").string("Job")
    stream = reader(bytes(typed.ad(first).ad({}).ad(second)))

    assert [dict(AdDecoder().decode(stream.ad())) for _ in range(4)] == [first, first, {}, second]


def test_an_ad_is_passed_on_with_additions_that_win():
    passed_on = MessageWriter(sized=True).ad({"Group": "new"}, over=wire(Group="old", Name="slot1"))

    assert dict(AdDecoder().decode(reader(bytes(passed_on)).ad())) == {"Group": "new", "Name": "slot1"}


def test_a_field_is_not_mistaken_for_the_end_of_another():
    assert wire(ChildName="no", Note='Name = "no"', Name="yes").field("Name") == "yes"


def test_an_unchanged_ad_stays_the_same_object_and_secrets_are_dropped():
    decoder = AdDecoder()
    secrets = {"ClaimId": "s", "Capability": "s", "ChildClaimIds": ["s"], "_condor_privKey": "s"}
    first = decoder.decode(wire(Name="a", PublicClaimId="p", **secrets))
    decoder.begin()

    assert decoder.decode(wire(Name="a", PublicClaimId="p", **secrets)) is first
    assert dict(first) == {"Name": "a", "PublicClaimId": "p"}
    assert "secret" not in repr(wire(ClaimId="secret"))


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("cm.example.org", Address("cm.example.org", 9618)),
        ("cm:9620?sock=collector", Address("cm", 9620, "collector")),
        (
            "<10.0.0.1:9618?addrs=10.0.0.1-9618&noUDP&sock=schedd_1_a>",
            Address("10.0.0.1", 9618, "schedd_1_a", listed=(("10.0.0.1", 9618),)),
        ),
        ("<[2001:db8::1]:1234>", Address("2001:db8::1", 1234)),
    ],
)
def test_addresses(text, address):
    assert Address.parse(text) == address


@pytest.mark.parametrize(
    ("entry", "is_named"),
    [
        ("*", True),
        ("ann@*", True),
        ("*@example.org/10.1.*", True),
        ("*/10.1.2.3", True),
        ("10.1.0.0/16", True),
        ("ann@example.org/10.0.0.0/255.0.0.0", True),
        ("an?@example.org", False),
        ("bob@*", False),
        ("ann@*/10.2.*", False),
        ("10.2.0.0/16", False),
    ],
)
def test_entries_of_an_allow_list(entry, is_named):
    access = Authorization({Level.WRITE: (entry,)})

    assert access.permits(Peer("ann@example.org"), "10.1.2.3", Level.WRITE) == is_named


def test_a_level_grants_those_below_it_and_denial_wins():
    access = Authorization(
        {Level.ADMINISTRATOR: ("ann@*", "bob@*"), Level.WRITE: ("*",)}, {Level.ADMINISTRATOR: ("bob@*",)}
    )

    def levels(caller):
        return {level for level in Level if access.permits(caller, "10.1.2.3", level)} - {Level.ALLOW}

    assert levels(Peer("ann@x")) == {Level.ADMINISTRATOR, Level.WRITE, Level.READ}
    assert levels(Peer("bob@x")) == {Level.WRITE, Level.READ}
    assert levels(Peer("ann@x", frozenset({"READ"}))) == {Level.READ}
