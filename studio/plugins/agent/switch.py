"""The `agent_switch` node: a model chooses which edges fire."""

import re
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from studio.plugins.agent.config import ModelCallConfig
from studio.plugins.agent.node import Agent
from studio.plugins.agent.outputs import MisfitError, ReplyFormat, json_objects
from studio.plugins.agent.turns import Exchange
from studio.plugins.flow import Router
from studio.sdk import (
    ANY_CASE,
    Json,
    Next,
    NodeConfig,
    NodeOutput,
    PlannedNode,
    Problem,
    Settings,
    Sink,
    State,
    TargetName,
)
from studio.sdk.helpers import endpoint


class WordedRoute(Settings):
    to: TargetName = Field(description="The node that this route leads to.")
    when: str = Field(min_length=1, description="When to take it, in plain words.")


class AgentSwitchConfig(ModelCallConfig):
    routes: list[WordedRoute] = Field([], description="The routes among which the model chooses.")
    default: TargetName | None = Field(None, title="Otherwise go to", description="Where to go if no route applies.")
    mode: Annotated[Literal["first", "all"], ANY_CASE] = Field(
        "first", title="Routes to take", description="Take the first route that applies, or all that do."
    )


class RouteFormat(ReplyFormat):
    """Reads the chosen routes from JSON, or from a reply that is just their names."""

    def __init__(self, config: AgentSwitchConfig) -> None:
        self._config = config
        self._many = config.mode == "all"
        self._key = "routes" if self._many else "route"
        self._names = list(dict.fromkeys(filter(None, [*(route.to for route in config.routes), config.default])))
        choice = {"type": "string", "enum": self._names}
        self.schemas = {self._key: {"type": "array", "items": choice} if self._many else choice}

    def demand(self) -> str:
        config = self._config
        lines = ["Choose every route that applies:" if self._many else "Choose the first route that applies:"]
        lines += [f"- {route.to}: {route.when}" for route in config.routes]
        lines += [f"- {config.default}: no other route applies"] if config.default else []
        shape = '{"routes": ["NAME", ...]}' if self._many else '{"route": "NAME"}'
        return "\n".join([*lines, f"Reply with one JSON object and nothing else: {shape}"])

    def read(self, text: str) -> dict[str, Json]:
        try:
            return self._named(text)
        except MisfitError:
            if not (self._config.first_if_unclear and list(json_objects(text))):
                raise
            return {"routes": self._names[:1]}

    def _named(self, text: str) -> dict[str, Json]:
        found = [each[key] for each in json_objects(text) for key in ("route", "routes") if key in each]
        said = found[-1] if found else re.findall(r"[\w-]+", text) or [text]
        if isinstance(said, str) and said.lstrip().startswith("["):  # The list as JSON text.
            said = re.findall(r'"([^"]*)"', said)
        chosen = {self._known(word) for word in (said if isinstance(said, list) else [said]) if word is not None}
        if not self._many and len(chosen) != 1 and (chosen or not self._config.default):
            raise MisfitError("it must name exactly one route")
        routed = [route.to for route in self._config.routes if route.to in chosen]
        return {"routes": list(dict.fromkeys(routed)) or list(filter(None, [self._config.default]))}

    def _known(self, word: Json) -> str:
        if word in self._names:
            return str(word)
        for name in self._names:
            if name.casefold() == str(word).strip().casefold():
                return name
        raise MisfitError(f"it must name only these routes: {', '.join(self._names)}")


class AgentSwitch(Router, Agent):
    """Lets a model choose among routes that are described in plain words."""

    type_name = "agent_switch"
    label = "Let a model choose"
    summary = "A model chooses which edges fire"
    icon = "sign-direction"
    Config: ClassVar[type[NodeConfig]] = AgentSwitchConfig

    def reply_format(self) -> ReplyFormat:
        return RouteFormat(self.config)

    def output(self, state: State, exchange: Exchange) -> NodeOutput:
        return NodeOutput(next=Next.to(*map(endpoint, exchange.values["routes"])))

    async def commit(self, memo: Json, sink: Sink) -> None:
        """It reads a history and adds nothing: its routes and its choice are no part of the conversation."""

    @classmethod
    def check(cls, node: PlannedNode) -> Iterable[Problem]:
        yield from super().check(node)
        if not node.settings.routes:
            yield node.problem("there are no routes to choose from", "routes")

    @classmethod
    def initial_config(cls, name: str) -> dict[str, Json]:
        return {}
