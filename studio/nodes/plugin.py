"""Registers the built-in types through the `studio.plugins` entry point, as any plugin does."""

from studio.engine.registry import register_node_type
from studio.nodes import agent_types, chat
from studio.nodes.barrier import Barrier
from studio.nodes.function import CustomNode
from studio.nodes.graph import Graph
from studio.nodes.loop import Loop
from studio.nodes.map import Map
from studio.nodes.set import Set
from studio.nodes.switch import Switch


def register() -> None:
    for kind in (Set, CustomNode, Switch, Barrier, Graph, Loop, Map):
        register_node_type(kind)
    agent_types.register()
    chat.register()
