"""The nodes that steer a run and need no model."""

from studio import sdk
from studio.plugins.flow.barrier import Barrier
from studio.plugins.flow.function import CustomNode
from studio.plugins.flow.graph import Graph
from studio.plugins.flow.loop import Loop, LoopConfig
from studio.plugins.flow.map import Map, MapConfig
from studio.plugins.flow.rewriting import without_unused_imports
from studio.plugins.flow.set import Set, SetConfig
from studio.plugins.flow.switch import Router, Switch, SwitchConfig
from studio.plugins.flow.template import Template


def register() -> None:
    sdk.register(Set, Template, CustomNode, Switch, Barrier, Graph, Loop, Map)
