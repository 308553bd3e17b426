"""Tells thinking from the answer where a model writes both into one text, whatever protocol carries it."""

import re

from studio.sdk import Watcher

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_OPENING_OF = {closing: opening for opening, closing in _TAGS.items()}
_OPENING = re.compile(rf"\s*({'|'.join(map(re.escape, _TAGS))})")
_CLOSING = re.compile("|".join(map(re.escape, _OPENING_OF)))
_LONGEST_TAG = max(map(len, (*_TAGS, *_OPENING_OF)))
_IN_A_SENTENCE = re.compile(r"[.,;:)`]| [a-z]")
_IN_A_JSON_STRING = re.compile(r'\s*(?:\[\s*)?(?:\{\s*)?(?:"(?:[^"\\]|\\.)*+"[^"\n]*+\s*+)*+"(?:[^"\\\n]|\\.)*+')


def split_thinking(text: str, *, begins_thinking: bool = False) -> tuple[str, str]:
    """The thinking that `text` starts with, and the answer. Tags further on belong to the answer.

    Some servers put the opening tag in the prompt, so that only the closing one comes. `begins_thinking` says that
    this is known, and so that a text without a closing tag holds no answer.
    """
    thoughts, at = [], 0
    if not _OPENING.match(text):
        if closing := _lone_closing(text):
            thoughts, at = [text[: closing.start()]], closing.end()
        elif begins_thinking:
            return text.strip(), ""
    while opening := _OPENING.match(text, at):
        tag = _TAGS[opening[1]]
        end = _end_of_thought(text, tag, opening.end())
        thoughts.append(text[opening.end() : end])
        at = end + len(tag)
    return "\n\n".join(filter(None, map(str.strip, thoughts))), _after_gap(text[at:]) if at else text


def _end_of_thought(text: str, tag: str, start: int) -> int:
    """A model that thinks about the tag itself quotes it."""
    end = text.find(tag, start)
    while end > 0 and text[end - 1] == "`" == text[end + len(tag) : end + len(tag) + 1]:
        end = text.find(tag, end + 1)
    return len(text) if end < 0 else end


def _lone_closing(text: str) -> re.Match[str] | None:
    """The first closing tag, unless the answer only speaks of it: in a sentence, in code or in a JSON string."""
    if (closing := _CLOSING.search(text)) is None:
        return None
    before, after = text[: closing.start()], text[closing.end() :]
    if _OPENING_OF[closing[0]] in before:
        return None
    if before.endswith("\n") and before.count("```") % 2 == 0:
        return closing
    is_mentioned = (
        before.count("```") % 2
        or (before.endswith(("`", '"', "'")) and after.startswith(before[-1]))
        or (before.endswith((" ", "(")) and _IN_A_SENTENCE.match(after))
        or (before.lstrip().startswith(("{", "[")) and _IN_A_JSON_STRING.fullmatch(before))
    )
    return None if is_mentioned else closing


def _after_gap(text: str) -> str:
    """Without the blank lines after a closing tag, but with the indentation of a line of code."""
    gap = text[: len(text) - len(text.lstrip())]
    return text[gap.rfind("\n") + 1 :] if "\n" in gap else text.lstrip()


class ThinkingStream:
    """Passes a text that arrives in pieces to a watcher, as thinking or as the answer."""

    def __init__(self, watcher: Watcher, *, begins_thinking: bool = False) -> None:
        self._watcher = watcher
        self._pieces: list[str] = []
        self._held = ""
        """What may yet turn out to be a tag."""
        self._tail = ""
        self._at_start = True
        self._closing: re.Pattern[str] | None = _CLOSING if begins_thinking else None
        """What ends the thinking, while that lasts."""
        self._has_seen_tag = False
        self._shown: list[str] = []

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        text, self._held = self._held + piece, ""
        while text:
            step = self._start if self._at_start else self._think if self._closing else self._answer
            text = step(text)

    def end(self, answer: str) -> None:
        """Only the whole text tells for sure where the thinking ended."""
        shown = "".join(self._shown)
        if not answer.startswith(shown):
            self._watcher.text(answer, restart=True)
        elif answer != shown:
            self._watcher.text(answer[len(shown) :])

    def _start(self, text: str) -> str:
        if opening := _OPENING.match(text):
            self._at_start, self._closing = False, re.compile(re.escape(_TAGS[opening[1]]))
            return text[opening.end() :]
        if len(text) < 4 * _LONGEST_TAG and any(tag.startswith(text.lstrip()) for tag in _TAGS):
            self._held = text
            return ""
        self._at_start = False
        return _after_gap(text) if self._has_seen_tag else text

    def _think(self, text: str) -> str:
        closing = self._closing.search(text) if self._closing else None
        end = closing.start() if closing else _start_of_unfinished_tag(text)
        if end:
            self._watcher.thinking(text[:end])
        if closing is None:
            self._held = text[end:]
            return ""
        self._at_start, self._closing, self._has_seen_tag = True, None, True
        return text[closing.end() :]

    def _answer(self, text: str) -> str:
        recent = self._tail + text
        self._tail = recent[-_LONGEST_TAG:]
        if not self._has_seen_tag and _CLOSING.search(recent):
            self._has_seen_tag, whole = True, "".join(self._pieces)
            if closing := _lone_closing(whole):
                self._watcher.text("", restart=True)
                self._watcher.thinking(whole[: closing.start()])
                self._at_start, self._shown = True, []
                return whole[closing.end() :]
        self._shown.append(text)
        self._watcher.text(text)
        return ""


def has_lone_closing_tag(text: str) -> bool:
    return not _OPENING.match(text) and _lone_closing(text) is not None


def _start_of_unfinished_tag(text: str) -> int:
    starts = (at for at in range(max(len(text) - _LONGEST_TAG, 0), len(text)) if text[at] in "<[◁")
    return next((at for at in starts if any(tag.startswith(text[at:]) for tag in _OPENING_OF)), len(text))
