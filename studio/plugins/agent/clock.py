"""The `clock` resource: a tool that tells the time."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from studio import sdk


class Clock(sdk.ToolSource):
    """Offers `current_time`."""

    type_name = "clock"
    summary = "Tell the date and the time"
    only_reads = True

    async def all_tools(self) -> Sequence[sdk.Tool]:
        return [replace(sdk.function_tool(current_time), read_only=True)]


def current_time(timezone: str = "", format: str = "%A %Y-%m-%d %H:%M:%S %Z") -> str:
    """Tell the date and the time.

    Args:
        timezone: Such as UTC or Asia/Tokyo. By default, that of this computer.
        format: In the codes of strftime.
    """
    from zoneinfo import ZoneInfo

    try:
        return datetime.now().astimezone(ZoneInfo(timezone) if timezone else None).strftime(format)
    except (KeyError, ValueError, OSError):
        raise sdk.ToolError(f"there is no time zone '{timezone}'; write one such as Europe/Paris") from None
