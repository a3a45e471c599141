"""Write the API reference, api.md, from the public names and their docstrings."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import porbnet_stan as pn
import porbnet_stan.sklearn
from porbnet_stan.records import Specification

MODULES = {
    "pn": pn,
    "pn.priors": pn.priors,
    "pn.baselines": pn.baselines,
    "pn.datasets": pn.datasets,
    "porbnet_stan.sklearn": porbnet_stan.sklearn,
}
# Users get these from a call, and their constructors are not public.
RETURNED = (pn.Fit, pn.PriorDraws, pn.Diagnosis, pn.GroupFits, Exception)
# The other members of a model, a family, an intensity or a prior are what the package asks of it.
OF_SPECIFICATIONS = ("fit", "prior_covariance", "sample_prior")
HEAD = """# API reference

With `import porbnet_stan as pn`. This page is the whole public interface, and a program that keeps to it works in every
later release. Any other name or module is internal. A class that is shown without arguments comes from a call, and is
not made directly. `make api` writes the page from the docstrings.
"""


def signature(function: Any) -> str:
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters])).replace(
        "<factory>", "..."
    )


def markdown(member: Any) -> str:
    """numpydoc's sections become lists."""
    text, *sections = re.split(r"(?m)^(\w+)\n-{3,}\n", (inspect.getdoc(member) or "").replace("``", "`"))
    parts = [text.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "References":
            parts.append(body.strip())
            continue
        items = []
        for head, description in re.findall(r"(?m)^(\S.*)\n?((?:    .*\n?)*)", body):
            name, _, kind = head.partition(" : ")
            label = f"Returns {name}" if title == "Returns" else f"`{name}`" + (f" ({kind})" if kind else "")
            items.append(f"- {label}{': ' * bool(description)}{' '.join(description.split())}")
        parts.append("\n".join(items))
    return "\n\n".join(parts)


def members_for_users(kind: type) -> Iterator[tuple[str, Any, Any]]:
    """The name of each method or property that users call, the member itself, and its function."""
    for attribute, member in inspect.getmembers(kind):
        function = getattr(member, "fget", member)
        ours = inspect.isfunction(function) and function.__code__.co_filename.startswith(str(Path(pn.__file__).parent))
        if ours and (attribute in OF_SPECIFICATIONS if issubclass(kind, Specification) else attribute[0] != "_"):
            yield attribute, member, function


def describe_class(name: str, kind: type, seen: dict[Any, str]) -> Iterator[str]:
    """A method is described under the first class that has it."""
    made = not issubclass(kind, RETURNED) and not inspect.isabstract(kind)
    yield f"`{name}{signature(kind) if made else ''}`\n\n{markdown(kind)}"
    inherited: dict[str, list[str]] = {}
    for attribute, member, function in members_for_users(kind):
        if (owner := seen.setdefault(function, kind.__name__)) != kind.__name__:
            inherited.setdefault(owner, []).append(f"`{attribute}`")
        else:
            call = "" if isinstance(member, property) else signature(function)
            yield f"#### {kind.__name__}.{attribute}\n\n`.{attribute}{call}`\n\n{markdown(member)}"
    for owner, names in inherited.items():
        yield f"As for [{owner}](#{owner.lower()}): {', '.join(names)}."


def page() -> str:
    parts, index, seen = [], [], {}
    for prefix, module in MODULES.items():
        members = {name: getattr(module, name) for name in module.__all__}
        names = [name for name, member in members.items() if not inspect.ismodule(member)]
        names.sort(key=lambda name: (name not in ("PoRBNet", "Fit"), name != "PoRBNet", name.lower()))
        # Gamma and LogNormal name both a family and a prior.
        titles = {name: f"{prefix}.{name}" if module is not pn and name in pn.__all__ else name for name in names}
        links = (f"[{name}](#{title.lower().replace('.', '')})" for name, title in titles.items())
        index.append(f"| `{prefix}` | {', '.join(links)} |")
        parts.append(f"## {prefix}")
        for name in names:
            parts.append(f"### {titles[name]}")
            if inspect.isclass(member := members[name]):
                parts += describe_class(f"{prefix}.{name}", member, seen)
            else:
                parts.append(f"`{prefix}.{name}{signature(member)}`\n\n{markdown(member)}")
    return "\n\n".join([HEAD.strip(), "\n".join(["| Module | Names |", "|---|---|", *index]), *parts]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
