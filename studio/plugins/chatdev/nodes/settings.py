"""The settings that every chat node has."""

from typing import Literal

from pydantic import Field

from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.patterns import Extract, SplitPattern
from studio.sdk import ExpressionText, NodeConfig, Settings, TargetName, folded


class Route(Settings):
    """How messages cross the edge to one node."""

    to: TargetName
    when: ExpressionText | None = Field(None, description="Tested on each message by itself, as `message`.")
    carry: bool = Field(True, description="Put the message in the target's queue.")
    keep: bool = Field(False, description="The message outlasts the target's context window.")
    clear: bool = Field(False, description="First remove the target's messages that are not kept.")
    clear_kept: bool = Field(False, description="First remove the target's kept messages.")
    extract: Extract | None = Field(None, description="Send only what a pattern finds.")
    uppercase: bool = False
    save_and_run: bool = Field(False, description="After asking, save its files and add what main.py does.")
    confine: bool = Field(True, description="Keep that main.py to the workspace, and off the network and the screen.")
    split: bool = Field(False, description="The target's `dynamic` setting splits the message into units.")
    via: TargetName | None = Field(None, description="Send it by the edge to this node, which starts each round.")
    abandons: list[TargetName] = Field([], description="Members of the cycle that skip this round if the edge fires.")


class Dynamic(Settings):
    """Runs a node several times in one turn."""

    mode: Literal["map", "tree"] = Field("map", description="Once for each unit, or on groups until one is left.")
    regex: SplitPattern | None = Field(None, description="One unit for each match, and not for each message.")
    json_path: str | None = Field(None, description="One unit for each item of the array at this dotted path.")
    group_size: int = Field(3, ge=2)
    max_parallel: int = Field(10, ge=1)


class Preloaded(Settings):
    text: str
    role: Literal["system", "user", "assistant"] = "user"
    kept: bool = False

    def message(self) -> Message:
        return Message(self.text, self.role, kept=self.kept)


class ChatConfig(NodeConfig):
    context_window: int = Field(
        0, ge=-1, description="How many messages stay in the queue after a turn, besides its own; -1 for all."
    )
    routes: list[Route] = folded([], description="Options for the edges that leave this node.")
    dynamic: Dynamic | None = folded(None, description="Split the queue into units and run on each.")
    preload: list[Preloaded] = folded([], description="Messages that are in the queue from the start.")
    layer: list[int] = folded(
        [],
        description="Its layer in the graph, then in each cycle around it. Messages queue in this order.",
        even_if_given=True,
    )
    round_limit: int | None = folded(
        None, ge=1, description="Quietly end the cycle that starts here after so many rounds."
    )
