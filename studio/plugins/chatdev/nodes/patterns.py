"""Regular expressions that pick parts out of a message, under a time limit."""

from typing import Literal, Self

from pydantic import Field, model_validator

from studio.sdk import Settings, StudioError
from studio.sdk.helpers import compile_pattern

# Patterns that cut a long document into chunks do backtrack, so the limit grows with the text.
_CHARACTERS_PER_SECOND = 1500
_LONGEST_SECONDS = 20


class Pattern(Settings):
    pattern: str = Field(description="A Python regular expression.")
    group: str | int = Field(0, description="The name or number of the group to take; 0 is the whole match.")
    case_sensitive: bool = True
    multiline: bool = Field(False, description="^ and $ match at each line.")
    dotall: bool = Field(False, description=". matches a line break too.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        compiled = compile_pattern(self._flagged)
        if self.group not in compiled.groupindex and self.group not in range(compiled.groups + 1):
            raise ValueError(f"the pattern has no group {self.group!r}")
        return self

    @property
    def _flagged(self) -> str:
        flags = "i" * (not self.case_sensitive) + "m" * self.multiline + "s" * self.dotall
        return f"(?{flags}){self.pattern}" if flags else self.pattern

    def find_all(self, text: str) -> list[str | None]:
        """The group of each match; None where it took no part."""
        seconds = min(1 + len(text) / _CHARACTERS_PER_SECOND, _LONGEST_SECONDS)
        try:
            matches = compile_pattern(self._flagged).finditer(text, concurrent=True, timeout=seconds)
            return [match[self.group] for match in matches]
        except TimeoutError:
            raise StudioError(f"the pattern '{self.pattern[:60]}' ran past the limit of {seconds:.0f} s") from None


class Extract(Pattern):
    multiple: bool = Field(False, description="Take every match, one to a line, and not only the first.")
    template: str = Field("{match}", description="The text to send for each match.")
    on_no_match: Literal["pass", "drop", "default"] = "pass"
    default_value: str = ""

    def apply(self, text: str) -> str | None:
        """The text to send on, or None to send nothing."""
        found = [self.template.replace("{match}", part) for part in self.find_all(text) if part is not None]
        if found:
            return "\n".join(found if self.multiple else found[:1])
        return {"pass": text, "drop": None, "default": self.default_value}[self.on_no_match]


class SplitPattern(Pattern):
    on_no_match: Literal["pass", "empty"] = "pass"
