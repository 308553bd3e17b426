"""When a schedule or a timer is next due, and how that reads."""

import zoneinfo
from datetime import datetime, tzinfo
from functools import cache

from studio.base.problems import StudioError, counted, suggestion

UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@cache
def zone_names() -> list[str]:
    return sorted(zoneinfo.available_timezones() - {"localtime", "Factory"})


def zone_of(name: str) -> tzinfo | None:
    """Without a name, this machine's."""
    if not name:
        from dateutil import tz

        return tz.gettz()
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        typed = name.casefold().replace(" ", "_")
        if same := [each for each in zone_names() if each.casefold() == typed]:
            return zoneinfo.ZoneInfo(same[0])
        city = (f"; did you mean '{each}'?" for each in zone_names() if each.casefold().endswith(f"/{typed}"))
        hint = next(city, "") or suggestion(name, zone_names()) or "; write one such as Europe/Oslo or UTC"
        raise StudioError(f"there is no time zone '{name}'{hint}") from None


def as_cron(schedule: str) -> str:
    return _SHORTHANDS.get(schedule.lower()) or " ".join(schedule.replace("?", "*").split())


def next_time(schedule: str, zone: str, after: float) -> float:
    """A time of day that the clocks skip comes right after the jump, and one that they repeat comes once."""
    from cronsim import CronSim, CronSimError

    try:
        times = (each.timestamp() for each in CronSim(as_cron(schedule), datetime.fromtimestamp(after, zone_of(zone))))
        return next(time for time in times if time > after)
    except CronSimError as error:
        form = "write minute, hour, day, month and weekday, such as 0 7 * * 1-5"
        raise StudioError(f"the schedule '{schedule}' is wrong ({str(error).lower()}): {form}") from None
    except StopIteration:
        raise StudioError(f"the schedule '{schedule}' never comes") from None


def schedule_in_words(schedule: str) -> str:
    from cronsim import CronSim

    words = CronSim(as_cron(schedule), datetime.now()).explain()
    return words[0].lower() + words[1:]


def in_largest_unit(seconds: float) -> tuple[float, str]:
    unit = next((name for name, size in UNITS.items() if seconds % size == 0), "second")
    count = seconds / UNITS[unit]
    return int(count) if count.is_integer() else count, unit


def interval_in_words(seconds: float) -> str:
    count, unit = in_largest_unit(seconds)
    return f"every {unit if count == 1 else counted(count, unit)}"  # type: ignore[arg-type]


def moment_in_words(time: float, now: float, *, short: bool = False) -> str:
    """By this machine's clock."""
    then = datetime.fromtimestamp(time)
    days = (then.date() - datetime.fromtimestamp(now).date()).days
    if short:
        return f"{then:%a %H:%M}" if days < 7 else f"{then.day} {then:%b %H:%M}"
    date = f"on {then:%A} {then.day} {then:%B}" + f" {then.year}" * (days > 300)
    return f"{'today' if days == 0 else 'tomorrow' if days == 1 else date} at {then:%H:%M}"
