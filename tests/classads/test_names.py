from classads.functions import registry
from classads.names import CLOCK_NAMES, UNFORESEEABLE_NAMES, attributes_in, names_in
from classads.parser import parse


def test_the_names_in_an_expression():
    expr = parse('MY.Cpus >= TARGET.RequestCpus && time() < Closes && Site == "Memory"')

    assert attributes_in(expr) == {"cpus", "requestcpus", "closes", "site"}
    assert names_in(expr) == {"my", "target", "time", *attributes_in(expr)}


def test_every_function_that_may_change_its_answer_is_listed():
    impure = {name for name, function in registry.builtins().items() if type(function) is registry._Impure}

    assert impure - UNFORESEEABLE_NAMES == {
        *CLOCK_NAMES,
        "resourcesinusebyuser",
        "resourcesinusebyusersgroup",
    }
