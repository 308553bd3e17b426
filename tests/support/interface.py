"""Lists what users may rely on. `python -m tests.support.interface` prints it."""

import argparse
import dataclasses
import inspect

import studio
from studio import sdk
from studio.base.problems import Problem
from studio.builder.graph import RunArguments
from studio.builder.placement import Placement
from studio.builder.scopes import RuleScope
from studio.cli.entry import COMMANDS, _module
from studio.engine.control import Stop
from studio.engine.execution.scope import Ask
from studio.engine.log.events import Event
from studio.engine.run import Outcome
from studio.materialize.schema import graph_schema
from studio.sdk import helpers

HANDED_OUT = (Ask, Event, Outcome, Placement, Problem, RuleScope, Stop)
"""Users never import these, but are given them."""
INTERNAL = {"Ask.earlier_items", "Event.durable"}


def lines():
    found = [f"python {line}" for name in studio.__all__ for line in _described(name, getattr(studio, name))]
    found += [f"python {line}" for kind in HANDED_OUT for line in _members(kind.__name__, kind)]
    for module in (sdk, helpers):
        exported = {
            name: value for name, value in vars(module).items() if name[0] != "_" and not inspect.ismodule(value)
        }
        found += [f"{module.__name__} {line}" for name, value in exported.items() for line in _contract(name, value)]
    found += [f"python RootGraph.invoke {name}=" for name in RunArguments.__annotations__]
    for command in COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        _module(command).configure(parser)
        found += _options(f"command {command}", parser)
    schema = graph_schema()
    for name, part in {"root": schema, **schema["$defs"]}.items():
        found += [f"file {name.removesuffix('Spec')} {key}" for key in part.get("properties", ())]
    return sorted(set(found))


def _contract(name, value):
    if inspect.isclass(value) and value.__module__.startswith("studio."):
        return [name, *_members(name, value)]
    return [name + _signature(value) if inspect.isfunction(value) else name]


def _described(name, value):
    if not inspect.isclass(value):
        return [name + _signature(value)]
    # A built-in type's interface is its settings, and what it has from its base.
    if {studio.Node, studio.Resource} & set(value.__mro__[1:]):
        return [name]
    if issubclass(value, Exception) or value in (studio.Node, studio.SubgraphSource):
        return [name, *_members(name, value)]
    return [name + _signature(value), *_members(name, value)]


def _members(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("studio.")]
    members = {key for base in ours for key in vars(base)}
    members |= {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    for key in members:
        if not key.startswith(("_", "model_config")) and f"{name}.{key}" not in INTERNAL:
            member = getattr(kind, key, None)
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            yield f"{name}.{key}{_signature(member) if is_method else ''}"


def _signature(function):
    """Without annotations, and with only the fact that a parameter has a default."""
    signature = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    text = str(inspect.Signature(parameters)).replace("Ellipsis", "…")
    return f"{text} async" if inspect.iscoroutinefunction(function) else text


def _options(command, parser):
    yield command
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _options(f"{command} {name}", inner)
        elif action.dest != "help":
            for name in action.option_strings or [action.metavar or action.dest]:
                yield f"{command} {name}"
                yield from (f"{command} {name} {choice}" for choice in action.choices or ())


if __name__ == "__main__":
    print("\n".join(lines()))
