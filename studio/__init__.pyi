from .api.builder.graph import RootGraph as RootGraph, load as load
from .api.builder.scopes import (
    template_defaults as template_defaults,
    template_defaults_for as template_defaults_for,
    template_overrides as template_overrides,
    template_overrides_for as template_overrides_for,
)
from .api.builder.templates import Edge as Edge, NodeTemplate as NodeTemplate
from .api.debugger import Debugger as Debugger
from .document.problems import GraphError as GraphError, StudioError as StudioError
from .engine.effects import UnknownEffectError as UnknownEffectError
from .engine.node import Node as Node, Sink as Sink
from .engine.output import (
    Answer as Answer,
    Continue as Continue,
    Delta as Delta,
    Next as Next,
    NodeMetadata as NodeMetadata,
    NodeOutput as NodeOutput,
    Pause as Pause,
    Question as Question,
)
from .engine.registry import (
    register_node_type as register_node_type,
    register_resource_type as register_resource_type,
    register_subgraph_source as register_subgraph_source,
)
from .engine.resources import Resource as Resource
from .engine.run import RunError as RunError
from .materialize.live import Factory as Factory, Shared as Shared
from .materialize.selectors import SelectionTarget as SelectionTarget
from .models.memory import HistoryMemory as HistoryMemory
from .models.openai_model import OpenAIModel as OpenAIModel
from .nodes.agent import Agent as Agent
from .nodes.agent.switch import AgentSwitch as AgentSwitch
from .nodes.barrier import Barrier as Barrier
from .nodes.function import CustomNode as CustomNode
from .nodes.graph import Graph as Graph
from .nodes.loop import Loop as Loop
from .nodes.map import Map as Map
from .nodes.set import Set as Set
from .nodes.switch import Switch as Switch
from .sdk.source import SubgraphSource as SubgraphSource
from .sdk.state import State as State
from .tools.files import FileTools as FileTools
from .tools.mcp_server import McpServer as McpServer
