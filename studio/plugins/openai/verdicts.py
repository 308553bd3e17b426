"""What a reply's ending says about it, in the words of any provider."""

import re

from studio.sdk import Ending

_ENDINGS: dict[Ending, re.Pattern[str]] = {
    "broken": re.compile(
        r"malformed|unexpected_tool|error|failed|pause_turn|abort|cancel|insufficient_system_resource|^other$"
        r"|incomplete|deadline|time.?out|interrupt",
        re.I,
    ),
    "filtered": re.compile(
        r"filter|safety|recitation|block|prohibited|spii|guardrail|moderat|sensitive|refus|censor|policy|^language$",
        re.I,
    ),
    "length": re.compile(r"length|max_(output_)?tokens|token_limit|context", re.I),
}


def ending_of(*reasons: str) -> Ending:
    """A gateway may give the provider's reason beside its own. The gravest counts."""
    found = {next((name for name, words in _ENDINGS.items() if words.search(each)), "") for each in reasons}
    gravest_first: tuple[Ending, ...] = ("filtered", "broken", "length")
    return next((ending for ending in gravest_first if ending in found), "complete")
