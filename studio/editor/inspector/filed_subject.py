"""A node's form in which a setting that names a file shows and takes that file's text."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from studio.base.values import Json
from studio.editor.forms.schema import kind_of
from studio.editor.forms.subject import Jump, Notice, Shown
from studio.editor.inspector import prompt_files
from studio.editor.inspector.node_subject import NodeSubject
from studio.editor.inspector.provenance import offers
from studio.materialize.mentions import setting_schema

_WORTH_A_FILE = 120
"""In characters."""


class FiledSubject(NodeSubject):
    def shown(self, key: str) -> Shown:
        shown = super().shown(key)
        if file := self._file(key, shown.value):
            text, name = prompt_files.text_of(self.session, file), next(iter(shown.value.values()))
            goes_there = self._goes_to(file, shown)
            words = f"In {name}" if goes_there else f"From {name}. An edit here leaves that file as it is."
            inline = [Jump("Write it into the graph", partial(super().write, key, text, ""))] if goes_there else []
            own = text if shown.own == shown.value else shown.own
            notices = [Notice(words, inline, "muted"), *shown.notices]
            return replace(shown, value=text, own=own, inherits=True, notices=notices)
        if self._deserves_file(key, shown):
            move = partial(self.window.workspace.attempt, partial(self._move_to_file, key))
            jump = Jump("Keep it in a file", move, "muted", "So that git can review and merge it line by line")
            return replace(shown, notices=[*shown.notices, Notice("", [jump])])
        return shown

    def write(self, key: str, value: Json, merge: str) -> None:
        shown = super().shown(key)
        if isinstance(value, str) and (file := self._file(key, shown.value)) and self._goes_to(file, shown):
            prompt_files.change(self.session, file, value, merge)
        else:
            super().write(key, value, merge)

    def _file(self, key: str, value: Json) -> Path | None:
        stack = offers(self.nodes[0], key)
        return prompt_files.file_of(self.session, value, stack[0].place) if stack else None

    def _goes_to(self, file: Path, shown: Shown) -> bool:
        """A file that a template names is changed only by an edit that goes to the template."""
        return shown.own == shown.value and prompt_files.may_change(self.session, file)

    def _deserves_file(self, key: str, shown: Shown) -> bool:
        node, *others = self.nodes
        is_long = isinstance(shown.own, str) and shown.own == shown.value and len(shown.own) >= _WORTH_A_FILE
        return (
            is_long
            and not others
            and node.kind is not None
            and kind_of(setting_schema(node.kind, key)) == "prompt"
            and prompt_files.may_make_file(self.session, self._spot(node, key).place)
        )

    def _move_to_file(self, key: str) -> None:
        self.session.commit_pending()
        node = self.nodes[0]
        place = self._spot(node, key).place
        text = self._written(self._spot(node, key))[key]
        super().write(key, prompt_files.make_file(place, f"{node.name}-{key}", text), "")
