"""The contract between the product and its plugins. docs/plugins.md explains it."""

from studio.base.causes import UnknownEffectError
from studio.base.names import CONTROLLER, ENTRY, EXIT, TERMINATE
from studio.base.problems import GraphError, Place, Problem, StudioError
from studio.base.values import Json
from studio.sdk.container import Body, BodyResult, Container, ContainerConfig, ContainerResult
from studio.sdk.embedding import EmbeddingModel
from studio.sdk.facts import Facts, Subject
from studio.sdk.functions import function_tool
from studio.sdk.importer import Importer
from studio.sdk.memory import Memory
from studio.sdk.model import ChatModel, Ending, Message, ModelError, Prompt, Reply, Watcher
from studio.sdk.node import Badge, Choices, Limit, Node, OutsideCall, Sink
from studio.sdk.output import Answer, Continue, Delta, Next, NodeMetadata, NodeOutput, Pause, Question, Usage
from studio.sdk.plan import Plan, PlannedEdge, PlannedNode, PlannedResource, ResourceRef
from studio.sdk.registry import register, register_subgraph_source
from studio.sdk.resource import NO_MODEL, Files, Host, Need, Resource
from studio.sdk.settings import (
    ANY_CASE,
    CodeText,
    ExpressionText,
    JinjaText,
    NodeConfig,
    Paths,
    PromptText,
    Settings,
    SourceText,
    TargetName,
    folded,
    resource_of,
)
from studio.sdk.source import SubgraphSource
from studio.sdk.state import State
from studio.sdk.store import Change, Entry, Owner, Query, RunStore, StoreError
from studio.sdk.tool import Tool, ToolContext, ToolError, ToolNames, ToolSource, ToolSourceConfig, with_approval
from studio.sdk.window import FileReport, Found, Paste, Pasted, Probe, Probed, TakesFiles
