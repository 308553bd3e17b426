"""Agent Graph Studio: build, run and debug graphs of LLM agents."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studio.api.builder.graph import RootGraph, load
    from studio.api.builder.scopes import (
        template_defaults,
        template_defaults_for,
        template_overrides,
        template_overrides_for,
    )
    from studio.api.builder.templates import Edge, NodeTemplate
    from studio.api.debugger import Debugger
    from studio.document.problems import GraphError, StudioError
    from studio.engine.effects import UnknownEffectError
    from studio.engine.node import Node, Sink
    from studio.engine.output import Answer, Continue, Delta, Next, NodeMetadata, NodeOutput, Pause, Question
    from studio.engine.registry import register_node_type, register_resource_type
    from studio.engine.resources import Resource
    from studio.engine.run import RunError
    from studio.engine.state import State
    from studio.materialize.live import Factory, Shared
    from studio.materialize.selectors import SelectionTarget
    from studio.materialize.sources import SubgraphSource, register_subgraph_source
    from studio.models.memory import HistoryMemory
    from studio.models.openai_model import OpenAIModel
    from studio.nodes.agent import Agent
    from studio.nodes.agent.switch import AgentSwitch
    from studio.nodes.barrier import Barrier
    from studio.nodes.function import CustomNode
    from studio.nodes.graph import Graph
    from studio.nodes.loop import Loop
    from studio.nodes.map import Map
    from studio.nodes.set import Set
    from studio.nodes.switch import Switch
    from studio.tools.files import FileTools
    from studio.tools.mcp_server import McpServer

__all__ = [
    "Agent",
    "AgentSwitch",
    "Answer",
    "Barrier",
    "Continue",
    "CustomNode",
    "Debugger",
    "Delta",
    "Edge",
    "Factory",
    "FileTools",
    "Graph",
    "GraphError",
    "HistoryMemory",
    "Loop",
    "Map",
    "McpServer",
    "Next",
    "Node",
    "NodeMetadata",
    "NodeOutput",
    "NodeTemplate",
    "OpenAIModel",
    "Pause",
    "Question",
    "Resource",
    "RootGraph",
    "RunError",
    "SelectionTarget",
    "Set",
    "Shared",
    "Sink",
    "State",
    "StudioError",
    "SubgraphSource",
    "Switch",
    "UnknownEffectError",
    "load",
    "register_node_type",
    "register_resource_type",
    "register_subgraph_source",
    "template_defaults",
    "template_defaults_for",
    "template_overrides",
    "template_overrides_for",
]

# Each name is imported when it is first used, so that a command pays only for what it needs.
_HOMES = {
    "api.builder.graph": ("RootGraph", "load"),
    "api.builder.scopes": (
        "template_defaults",
        "template_defaults_for",
        "template_overrides",
        "template_overrides_for",
    ),
    "api.builder.templates": ("Edge", "NodeTemplate"),
    "document.problems": ("GraphError", "StudioError"),
    "api.debugger": ("Debugger",),
    "engine.effects": ("UnknownEffectError",),
    "engine.node": ("Node", "Sink"),
    "engine.output": ("Answer", "Continue", "Delta", "Next", "NodeMetadata", "NodeOutput", "Pause", "Question"),
    "engine.registry": ("register_node_type", "register_resource_type"),
    "engine.resources": ("Resource",),
    "engine.run": ("RunError",),
    "engine.state": ("State",),
    "materialize.live": ("Factory", "Shared"),
    "materialize.selectors": ("SelectionTarget",),
    "materialize.sources": ("SubgraphSource", "register_subgraph_source"),
    "models.memory": ("HistoryMemory",),
    "models.openai_model": ("OpenAIModel",),
    "nodes.agent": ("Agent",),
    "nodes.agent.switch": ("AgentSwitch",),
    "nodes.barrier": ("Barrier",),
    "nodes.function": ("CustomNode",),
    "nodes.graph": ("Graph",),
    "nodes.loop": ("Loop",),
    "nodes.map": ("Map",),
    "nodes.set": ("Set",),
    "nodes.switch": ("Switch",),
    "tools.files": ("FileTools",),
    "tools.mcp_server": ("McpServer",),
}

if not TYPE_CHECKING:  # Else a type checker would accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(importlib.import_module(f"studio.{module}"), name)
                return value
        raise AttributeError(f"module 'studio' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
