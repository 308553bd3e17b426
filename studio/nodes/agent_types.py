"""Registers the node and resource types that have to do with models."""

from studio.engine.registry import register_node_type, register_resource_type
from studio.models.memory import HistoryMemory
from studio.models.openai_model import OpenAIModel
from studio.nodes.agent import Agent
from studio.nodes.agent_switch import AgentSwitch
from studio.tools.files import FileTools
from studio.tools.mcp_server import McpServer


def register() -> None:
    for node_type in (Agent, AgentSwitch):
        register_node_type(node_type)
    for resource_type in (OpenAIModel, HistoryMemory, McpServer, FileTools):
        register_resource_type(resource_type)
