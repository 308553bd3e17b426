"""Reads the configs of the node types that are neither agents nor subgraphs."""

from collections.abc import Callable
from pathlib import PurePosixPath, PureWindowsPath

from studio.plugins.chatdev.conversion.leftovers import Tree, leftover
from studio.plugins.chatdev.conversion.section import Section


def preloaded(node: Section, key: str, role: str) -> list[Tree]:
    """The messages of a node's `input` or `output` list."""
    written = node.written(key) or []
    messages = []
    for item in written if isinstance(written, list) else [written]:
        entry = node.child(item if isinstance(item, dict) else {"content": item}, key)
        blocks = entry.sections("content") if isinstance(entry.written("content"), list) else None
        text = entry.text("content") if blocks is None else "\n".join(block.text("text") for block in blocks)
        message = {"text": text, "role": entry.choice("role", ("user", "assistant", "system"), role)}
        messages.append(message | ({"kept": True} if entry.flag("keep") else {}))
    return messages


def _human(config: Section) -> Tree:
    return _given(prompt=config.text("description", prompt=True))


def _literal(config: Section) -> Tree:
    content = config.text("content") or config.fail("a literal needs its 'content'")
    return {"content": content, "role": config.choice("role", ("user", "assistant"), "user")}


def _passthrough(config: Section) -> Tree:
    return {} if config.flag("only_last_message", True) else {"only_last_message": False}


def _gate(config: Section) -> Tree:
    return _given(message=config.text("message")) | (
        {} if config.flag("reset_on_emit", True) else {"reset_on_emit": False}
    )


def _counter(config: Section) -> Tree:
    return {"max_iterations": config.integer("max_iterations", 10, 1), **_gate(config)}


def _timer(config: Section) -> Tree:
    return {
        "max_duration": config.number("max_duration", 60, 1e-9),
        "duration_unit": config.choice("duration_unit", ("seconds", "minutes", "hours"), "seconds"),
        **_gate(config),
        **_given(passthrough=config.flag("passthrough")),
    }


def _python(config: Section) -> Tree:
    interpreter, leftovers = config.text("interpreter"), []
    # ChatDev's editor fills in the path of its own Python, which means nothing on another computer.
    if PureWindowsPath(interpreter).is_absolute() or PurePosixPath(interpreter).is_absolute():
        warning = "the interpreter was a path on its author's computer; the Python that runs the graph is used"
        interpreter, leftovers = "", [leftover(warning, {"interpreter": config.written("interpreter")})]
    if config.written("env"):
        leftovers.append(leftover("'env' is not applied, as in ChatDev", {"env": config.written("env")}))
    return _given(
        interpreter=interpreter,
        args=config.portable_texts("args"),
        timeout_seconds=config.number("timeout_seconds", 60, 1e-9),
        encoding=config.word("encoding"),
        not_imported=leftovers,
    )


def _given(**settings: object) -> Tree:
    return {key: value for key, value in settings.items() if value}


SIMPLE_TYPES: dict[str, tuple[str, Callable[[Section], Tree], tuple[str, ...]]] = {
    "human": ("chat_human", _human, ("description",)),
    "literal": ("chat_literal", _literal, ("content", "role")),
    "passthrough": ("chat_passthrough", _passthrough, ("only_last_message",)),
    "loop_counter": ("chat_counter", _counter, ("max_iterations", "message", "reset_on_emit")),
    "loop_timer": ("chat_timer", _timer, ("max_duration", "duration_unit", "message", "reset_on_emit", "passthrough")),
    "python": ("chat_python", _python, ("interpreter", "args", "timeout_seconds", "encoding", "env")),
}
"""ChatDev's type → ours, the reader of its config, and the keys that it reads."""
