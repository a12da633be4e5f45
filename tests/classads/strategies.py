"""Hypothesis strategies for expressions and ads, as text in the new syntax.

Nothing here reads the clock or draws random numbers.
"""

from hypothesis import strategies as st

NAMES = ("a", "b", "c", "d", "e")
BINARY_OPERATORS = "|| && || && | ^ & == != =?= =!= is isnt < <= > >= << >> >>> + - * / %".split()  # noqa: SIM905

# How many arguments each function usually takes.
ARITIES = {
    1: """isUndefined isError isString isInteger isReal isBoolean isList isClassAd int real string bool floor
          ceiling round size sum avg min max toLower toUpper split splitUserName splitSlotName stringListSize
          stringListSum stringListAvg stringListMin stringListMax""",
    2: """pow quantize member identicalMember strcat join substr strcmp stricmp versionLT versionGE regexp
          regexpMember stringListMember stringListIMember stringListSubsetMatch stringListsIntersect""",
    3: "ifThenElse strcat join substr regexps replace version_in_range",
}

integers = st.one_of(
    st.integers(-4, 9), st.sampled_from([64, 1024, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)])
).map(str)
reals = st.sampled_from(["0.0", "-0.0", "0.5", "1.0", "2.5", "-1.5", "0.1", "1e308", "9007199254740992.0"])
strings = st.sampled_from(
    ["", "a", "A", "abc", "b", "1", "2.5", "1,2", "a, B", "1.10", "x@y", "^a", "true", "é", r"\"q\\"]
).map('"{}"'.format)
keywords = st.sampled_from(["true", "false", "undefined", "error"])
literals = st.one_of(integers, reals, strings, keywords)
references = st.builds(str.__add__, st.sampled_from(["", "", "MY.", "TARGET."]), st.sampled_from(NAMES))


def _calls(arguments):
    return st.one_of(
        st.builds(
            "{}({})".format,
            st.sampled_from(names.split()),
            st.lists(arguments, min_size=count, max_size=count).map(", ".join),
        )
        for count, names in ARITIES.items()
    )


def _records(values, max_size=None):
    return st.dictionaries(st.sampled_from(NAMES), values, max_size=max_size).map(
        lambda ad: "[" + "; ".join(f"{name} = {value}" for name, value in ad.items()) + "]"
    )


def _compounds(parts):
    operators = st.sampled_from(BINARY_OPERATORS)
    return st.one_of(
        st.builds("{} {} {}".format, parts, operators, parts),
        st.builds("({} {} {})".format, parts, operators, parts),
        st.builds("{}({})".format, st.sampled_from("!!-+~"), parts),
        st.builds("({} ? {} : {})".format, parts, parts, parts),
        st.builds("({}) ?: ({})".format, parts, parts),
        _calls(parts),
    )


def _containers(parts):
    return st.one_of(
        _compounds(parts),
        st.lists(parts, max_size=3).map(lambda items: "{" + ", ".join(items) + "}"),
        _records(parts, max_size=2),
        st.builds("({})[{}]".format, parts, parts),
        st.builds("({}).{}".format, parts, st.sampled_from(NAMES)),
    )


def expressions(max_leaves=8, containers=True):
    """With `containers`, also lists, nested ads, subscripts and selection."""
    leaves = st.one_of(literals, references)
    return st.recursive(leaves, _containers if containers else _compounds, max_leaves=max_leaves)


def ads(containers=True):
    """Ads over `NAMES`, whose attributes may refer to each other, to the other ad, and in circles."""
    return _records(st.one_of(literals, literals, expressions(3, containers)))
