"""Every public name has a typed signature with real keywords, and a docstring that a reference can be made from."""

import inspect
import re
from functools import cached_property

import pytest

import cajole

PUBLIC = {name: getattr(cajole, name) for name in cajole.__all__}
FUNCTIONS = [name for name, thing in PUBLIC.items() if callable(thing) and not inspect.isclass(thing)]
CLASSES = [name for name, thing in PUBLIC.items() if inspect.isclass(thing) and not issubclass(thing, Exception)]


def section(docstring, *headings):
    found = re.findall(
        rf"^(?:{'|'.join(headings)}):\n((?:    .*\n?)+)", inspect.cleandoc(docstring or ""), re.MULTILINE
    )
    return "".join(found)


def check_parameters(signature, described):
    for name, parameter in signature.parameters.items():
        assert parameter.kind != parameter.VAR_KEYWORD, f"**{name} hides its keywords"
        assert parameter.annotation is not parameter.empty, f"{name} has no type"
        assert re.search(rf"\b{name}:|`{name}`", described), f"{name} is not described"
        assert name != "hardware", "the spelling is threads, device and precision"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_describes_its_arguments_and_its_result(name):
    signature, docstring = inspect.signature(PUBLIC[name]), PUBLIC[name].__doc__
    check_parameters(signature, section(docstring, "Args"))
    assert signature.return_annotation is not signature.empty
    assert signature.return_annotation in (None, "None") or section(docstring, "Returns")


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_describes_its_arguments_and_its_members(name):
    thing = PUBLIC[name]
    own = [base for base in thing.__mro__ if base.__module__.startswith("cajole")]
    assert thing.__doc__ and not thing.__doc__.startswith(f"{name}(")
    described = "".join(section(base.__doc__, "Args", "Attributes") for base in own)
    check_parameters(inspect.signature(thing), described)
    for member, value in vars(thing).items():
        is_code = inspect.isfunction(value) or isinstance(value, property | cached_property | classmethod)
        if is_code and not member.startswith("_") and not re.search(rf"\b{member}:|`{member}`", described):
            assert any(getattr(vars(base).get(member), "__doc__", None) for base in own), f"{member} has no docstring"


def test_the_hardware_is_named_by_keywords_and_not_by_a_class():
    assert "Hardware" not in PUBLIC
