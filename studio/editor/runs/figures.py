"""Times, amounts and places of a run, as people read them."""

from datetime import datetime

from studio.base.spans import Frame, stack_of
from studio.sdk.output import Usage
from studio.user.money import money

_RUN_STATUSES = {
    "running": ("Running", "running"),
    "paused": ("Paused", "paused"),
    "waiting": ("Waiting for an answer", "waiting"),
    "done": ("Done", "done"),
    "failed": ("Failed", "failed"),
    "stopped": ("Stopped", "cancelled"),
    "over_budget": ("Budget spent", "paused"),
    "interrupted": ("Interrupted", "cancelled"),
    "damaged": ("Damaged", "failed"),
}


def status_words(status: str) -> str:
    return _RUN_STATUSES.get(status, (status,))[0]


def status_look(status: str) -> str:
    """The node status whose icon and colour stand for a run's."""
    return _RUN_STATUSES.get(status, ("", "cancelled"))[1]


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def tokens(usage: Usage) -> str:
    """Empty if no model was called."""
    return "tokens unknown" if usage.tokens is None else f"{usage.tokens:,} tokens" if usage.tokens else ""


def cost(usage: Usage) -> str:
    return money(usage.cost) if usage.cost else ""


def joined(*parts: object) -> str:
    return " · ".join(str(part) for part in parts if part)


def step_name(span: str) -> str:
    """Such as `coding (pass 2) › critic`."""
    frames = stack_of(span)
    return " › ".join(map(str, frames[1:] or frames))


def clock_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds).astimezone()
    today = moment.date() == datetime.now().astimezone().date()
    return f"{moment:%H:%M:%S}" if today else f"{moment:%Y-%m-%d %H:%M}"


def short_id(run_id: str) -> str:
    """An end that the command line also accepts."""
    return run_id[-7:]


def round_name(span: str) -> str:
    """Such as `critic · pass 2`: what tells the rounds of one node apart."""
    frames = stack_of(span)
    return joined(frames[-1].name, *map(frame_numbers, frames))


def inner_name(span: str) -> str:
    """The same, with only what tells it from the others in its container."""
    *_, container, node = stack_of(span)
    return joined(node.name, container.inside, frame_numbers(node))


def frame_numbers(frame: Frame) -> str:
    return str(frame).removeprefix(frame.name).strip(" ()")
