"""Registers the built-in types through the `studio.plugins` entry point, as any plugin does."""

from studio.engine.registry import register_node_type, register_resource_type
from studio.models.memory import HistoryMemory
from studio.models.openai_model import OpenAIModel
from studio.nodes import chat
from studio.nodes.agent.node import Agent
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


def register() -> None:
    for kind in (Set, CustomNode, Switch, Barrier, Graph, Loop, Map, Agent, AgentSwitch):
        register_node_type(kind)
    for resource in (OpenAIModel, HistoryMemory, McpServer, FileTools):
        register_resource_type(resource)
    chat.register()
