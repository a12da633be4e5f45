import pytest

from policies.lint.checking import PoolFacts, lint
from policies.loading import load_text


def warnings(text):
    findings = lint(load_text(f"MAXJOBRETIREMENTTIME = 3600\n{text}"), PoolFacts())
    return [f"{finding.code}: {finding.message}" for finding in findings]


@pytest.mark.parametrize(
    ("rank", "remedy"),
    [
        ("use POLICY : SponsorFirst(cms)", "VO_USERS_cms = ann"),
        ("use POLICY : SponsorFirst(cms atlas)\nVO_USERS_atlas = bob", "VO_USERS_CMS = *"),
        ('RANK = TARGET.x509UserProxyVOName =?= "cms"', "VO_USERS_cms = ann"),
        ('RANK = 10 * (AcctGroup =?= "cms")', "GROUP_USERS_cms = ann"),
        ('RANK = regexp("^cms[.]", AccountingGroup)', "GROUP_USERS_cms = ann"),
        ('Sponsor = "cms"\nSTARTD_ATTRS = Sponsor\nRANK = TARGET.VO =?= MY.Sponsor', "VO_USERS_cms = ann"),
    ],
)
def test_a_sponsor_that_anyone_may_name_is_warned_of_until_its_users_are_listed(rank, remedy):
    [warning] = warnings(rank)
    assert warning.startswith("open-sponsor: RANK makes cms a sponsor")
    assert warnings(f"{rank}\n{remedy}") == []


def test_a_list_for_the_group_leaves_the_vo_of_that_name_open():
    assert warnings("use POLICY : SponsorFirst(cms)\nGROUP_USERS_cms = ann")


@pytest.mark.parametrize(
    "rank", ['RANK = Owner =?= "ann"', "use POLICY : AllVOsEqual", 'RANK = VO =!= "spam"']
)
def test_a_rank_that_no_claim_can_raise_is_sound(rank):
    assert warnings(rank) == []


def test_lists_of_classes_need_the_policy_to_give_the_values():
    users = "\nPRIORITY_CLASS_USERS_urgent = ann"
    [warning] = warnings("use POLICY : PriorityClasses" + users)
    assert warning.startswith("open-class")
    assert warnings("use POLICY : PriorityClasses([ urgent = 1000 ])" + users) == []
