"""What a run says, as one side of a conversation."""

from collections.abc import Mapping, Sequence

from studio.base.values import Json
from studio.base.variables import as_text

MESSAGE = "message"
TURNED_DOWN = "A person was asked, and the answer ended this task without a result."
NO_REPLY = "It ended at a question, without a reply."


def reply_fields(given: Mapping[str, Json], written: Mapping[str, Json], said: Sequence[str]) -> list[str]:
    """Which of the output's `written` fields are the reply. `said` has the agents' texts, the latest last."""
    if (asked := given.get(MESSAGE)) is not None and asked not in said:
        written = {name: value for name, value in written.items() if value != asked}
    if MESSAGE in written:
        return [MESSAGE]
    holding = {value: name for name, value in written.items() if isinstance(value, str)}
    for text in reversed(said):
        if text in holding:
            return [holding[text]]
    # A function that returns its whole state writes the input again.
    return [name for name, value in written.items() if name not in given or value != given[name]] or list(written)


def reply_text(output: Mapping[str, Json] | None, names: Sequence[str] | None, withheld: Sequence[str] = ()) -> str:
    """One field as it is, and several as JSON. The runs of earlier releases have no `names`."""
    if output is None:
        return ""
    if names is None:
        names = [MESSAGE] if MESSAGE in output else list(output)
    if withheld and not names:
        return NO_REPLY
    return as_text(output[names[0]] if len(names) == 1 else {name: output[name] for name in names})
