from .base.causes import UnknownEffectError as UnknownEffectError
from .base.problems import GraphError as GraphError, StudioError as StudioError
from .builder.graph import RootGraph as RootGraph, load as load
from .builder.scopes import (
    template_defaults as template_defaults,
    template_defaults_for as template_defaults_for,
    template_overrides as template_overrides,
    template_overrides_for as template_overrides_for,
)
from .builder.templates import Edge as Edge, NodeTemplate as NodeTemplate
from .engine.execution.secret import secret as secret
from .engine.run import RunError as RunError
from .materialize.live import Factory as Factory, Shared as Shared
from .materialize.selectors import SelectionTarget as SelectionTarget
from .plugins.agent import (
    Agent as Agent,
    AgentSwitch as AgentSwitch,
    CallTool as CallTool,
    Clock as Clock,
    FactMemory as FactMemory,
    HistoryMemory as HistoryMemory,
    Team as Team,
)
from .plugins.anthropic import AnthropicModel as AnthropicModel
from .plugins.files import FileTools as FileTools, ListFiles as ListFiles, ReadFile as ReadFile, WriteFile as WriteFile
from .plugins.flow import (
    Barrier as Barrier,
    CustomNode as CustomNode,
    Graph as Graph,
    Loop as Loop,
    Map as Map,
    Set as Set,
    Switch as Switch,
    Template as Template,
)
from .plugins.knowledge import Knowledge as Knowledge, LocalEmbedding as LocalEmbedding, Retrieve as Retrieve
from .plugins.mcp import McpServer as McpServer
from .plugins.openai import OpenAIModel as OpenAIModel
from .plugins.shell import Shell as Shell
from .plugins.skills import Skills as Skills
from .plugins.web import Http as Http, WebApi as WebApi, WebTools as WebTools
from .runs.debugger import Debugger as Debugger
from .runs.files import file_bytes as file_bytes, new_file as new_file
from .sdk.node import Node as Node
from .sdk.output import NodeOutput as NodeOutput
from .sdk.registry import register_subgraph_source as register_subgraph_source
from .sdk.resource import Resource as Resource
from .sdk.source import SubgraphSource as SubgraphSource
