"""The nodes that ask a model: `agent` and `agent_switch`."""

from studio.nodes.agent.node import NO_MODEL, Agent

__all__ = ["NO_MODEL", "Agent"]
