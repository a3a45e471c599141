"""A program that was written against a release keeps working.

released.json holds the public interface of the last release. Run this file to add the present one at a release.
"""

import inspect
import json
import runpy
from importlib import import_module
from pathlib import Path

import pytest

from porbnet_stan.cli.arguments import parser

RELEASED = Path(__file__).with_name("released.json")
MODULES = ["porbnet_stan", *(f"porbnet_stan.{name}" for name in ("priors", "baselines", "datasets", "sklearn"))]
# Users get these from a call, so their constructors are not public.
RETURNED = ("Fit", "PriorDraws", "Diagnosis", "GroupFits", "Exception")
# With no family stated, the data now choose the noise.
IN_CHANGELOG = (
    "porbnet_stan.PoRBNet has lost keyword_only family=<factory>",
    "porbnet-stan fit --family has lost default gaussian",
)
members_for_users = runpy.run_path(str(RELEASED.parents[1] / "docs" / "render_api.py"))["members_for_users"]


def signature(function):
    """Each parameter as Python writes it, with its default. Those that are keyword-only follow a star."""
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return [f"{each.kind.name.lower()} {each}" for each in parameters if each.name != "self"]


def describe_class(name, kind, public):
    bases = [each.__name__ for each in kind.__mro__[1:] if each in public or each.__module__ == "builtins"]
    yield f"{name} bases", bases
    if not inspect.isabstract(kind) and not {kind.__name__, *bases} & set(RETURNED):
        yield name, signature(kind)
    for attribute, member, function in members_for_users(kind):
        yield f"{name}.{attribute}", ["property"] if isinstance(member, property) else signature(function)


def describe_command(name, command):
    for action in command._actions:
        flag = f"porbnet-stan {name} {'/'.join(action.option_strings) or action.dest}"
        kind, default = getattr(action.type, "__name__", "text"), f"default {action.default}"
        yield (
            flag,
            [type(action).__name__, f"nargs {action.nargs}", kind, default, *["optional"] * (not action.required)],
        )
        yield f"{flag} choices", sorted(action.choices or ())


def interface():
    members = {
        f"{name}.{each}": getattr(import_module(name), each) for name in MODULES for each in import_module(name).__all__
    }
    classes, found = [each for each in members.values() if inspect.isclass(each)], {}
    for name, member in members.items():
        if inspect.isclass(member):
            found |= dict(describe_class(name, member, classes))
        else:
            found[name] = ["module"] if inspect.ismodule(member) else signature(member)
    for name, command in parser()._subparsers._group_actions[0].choices.items():
        found |= dict(describe_command(name, command))
    return found


def breaks(released, present):
    """The ways in which a program for the released interface could fail on the present one."""
    for name, before in released.items():
        if (now := present.get(name)) is None:
            yield f"{name} has gone"
            continue
        now = [
            bare if (bare := each.partition("=")[0]) in before else each for each in now
        ]  # a new default is no break
        yield from (f"{name} has lost {each}" for each in before if each not in now)
        by_position = [each for each in before if each.startswith("positional")]
        if [each for each in now if each.startswith("positional")][: len(by_position)] != by_position:
            yield f"{name} has another order"
        added = [each for each in now if each.startswith(("positional", "keyword")) and each not in before]
        yield from (f"{name} now needs {each}" for each in added if "=" not in each)


def test_every_released_name_argument_default_and_flag_is_still_there():
    assert set(breaks(json.loads(RELEASED.read_text()), interface())) == set(IN_CHANGELOG)


@pytest.mark.parametrize(
    ("later", "complaint"),
    [
        (lambda x, y, z=0, *, level=0.9, more=None: 0, None),
        (lambda x=None, y=None, *, level=0.9: 0, None),
        (lambda y, x, *, level=0.9: 0, "another order"),
        (lambda x, y, *, level=0.95: 0, "has lost"),
        (lambda x, *, y, level=0.9: 0, "has lost"),
        (lambda x, y, *, level=0.9, more: 0, "now needs"),
    ],
)
def test_a_break_is_told_from_an_addition(later, complaint):
    found = list(breaks({"f": signature(lambda x, y, *, level=0.9: 0)}, {"f": signature(later)}))
    assert complaint in found[0] if complaint else not found


if __name__ == "__main__":
    entries = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in interface().items())
    RELEASED.write_text("{\n" + ",\n".join(entries) + "\n}\n")
