"""The reference of the public API, from its signatures, docstrings and fields' comments."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterator

import adnn_torch

_PROPERTIES = {"property", "cached_property"}


def api(name: str, *chosen: str) -> str:
    """An exported name's section, with the `chosen` members or else all that it defines itself.

    The member `__init__` shows how it is called.
    """
    value = getattr(adnn_torch, name)
    paragraphs = [f"### {name}", inspect.cleandoc(value.__doc__)]
    if inspect.isfunction(value):
        paragraphs.insert(1, f"    {name}{_parameters(value)}")
        return "\n\n".join(paragraphs)
    members: dict[str, str] = {}
    for base in reversed(value.__mro__ if chosen else [value]):
        if base.__module__.startswith("adnn_torch."):
            members |= _members(base)
    names = chosen or [member for member in members if not member.startswith("_")]
    return "\n\n".join([*paragraphs, "\n".join(f"- {members[n]}" for n in names)]).strip()


def _members(cls: type) -> Iterator[tuple[str, str]]:
    """The name and the entry of each field and method in the body of a class."""
    source = inspect.getsource(cls)
    definition, lines = ast.parse(source).body[0], source.splitlines()
    assert isinstance(definition, ast.ClassDef)
    for node in definition.body:
        if isinstance(node, ast.AnnAssign | ast.Assign):
            name = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
            default = f" = {getattr(cls, name)!r}" if _has_plain_value(cls, name) else ""
            comment = lines[node.lineno - 1].partition("  # ")[2]
            yield name, _entry(name + default, comment)
        elif isinstance(node, ast.FunctionDef) and (text := ast.get_docstring(node)):
            label = cls.__name__ if node.name == "__init__" else node.name
            if not _PROPERTIES & set(map(ast.unparse, node.decorator_list)):
                label += _parameters(getattr(cls, node.name))
            yield node.name, _entry(label, text)


def _has_plain_value(cls: type, name: str) -> bool:
    return hasattr(cls, name) and not callable(getattr(cls, name))


def _entry(label: str, text: str) -> str:
    summary = " ".join(text.partition("\n\n")[0].split())
    return f"`{label}`" + (f" — {summary}" if summary else "")


def _parameters(function: Callable[..., object]) -> str:
    """In brackets, with their defaults and without their types."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))
