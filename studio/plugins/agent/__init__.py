"""The nodes that ask a model, their teams, and their memories."""

from studio import sdk
from studio.plugins.agent.clock import Clock
from studio.plugins.agent.config import AgentConfig
from studio.plugins.agent.dry_run import made_up_value
from studio.plugins.agent.facts import FactMemory
from studio.plugins.agent.history import HistoryMemory
from studio.plugins.agent.node import Agent
from studio.plugins.agent.outputs import ReplyFormat
from studio.plugins.agent.prompt import system_messages
from studio.plugins.agent.samples import sample
from studio.plugins.agent.switch import AgentSwitch
from studio.plugins.agent.team import Team
from studio.plugins.agent.tool_node import CallTool
from studio.plugins.agent.tools import APPROVE, REJECT


def register() -> None:
    sdk.register(Agent, AgentSwitch, Team, CallTool, HistoryMemory, FactMemory, Clock)
