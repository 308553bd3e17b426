"""Blackboards: agents post their replies to one, and read the latest posts. Posts live in the transcript."""

from collections.abc import Sequence

from pydantic import Field

from studio.plugins.chatdev.nodes.messages import Message
from studio.plugins.chatdev.nodes.turn import Turn
from studio.sdk import Settings


class Board(Settings):
    name: str = Field(description="Agents of one graph that give the same name share the board.")
    top_k: int = Field(3, ge=0, description="How many of the latest posts it reads.")
    write: bool = Field(True, description="Post its replies.")


def recalled(boards: Sequence[Board], turn: Turn, queue: Sequence[Message]) -> str:
    """The posts for a prompt, or nothing."""
    entries = sorted((entry for entry in turn.transcript if tuple(entry["time"]) < turn.time), key=lambda e: e["time"])
    words = {word for message in queue for word in f"({message.role}) {message.text}".lower().split()}
    lines = []
    for board in boards:
        posted = (entry for entry in entries if board.name in entry.get("notes", {}).get("boards", ()))
        posts = [text for entry in posted for message in entry["messages"] if (text := message["text"].strip())]
        if latest := sorted(posts[::-1][: board.top_k], key=lambda post: -_worth(post, words)):
            lines += [f"\n--- {board.name} ---", *(f"{number}. {post}" for number, post in enumerate(latest, 1))]
    return "\n".join(["===== Related Memories =====", *lines, "\n===== End of Memory ====="]) if lines else ""


def _worth(post: str, words: set[str]) -> float:
    """ChatDev lists posts of middling length first, then those that share words with the queue."""
    length = 0.5 if len(post) < 20 else 1.0 if len(post) <= 200 else 0.8
    return 0.7 * length + 0.3 * len(words.intersection(post.lower().split())) / max(len(words), 1)
