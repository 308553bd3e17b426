"""The node that writes a file, or adds rows to one."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from studio import sdk
from studio.plugins.files.reading import folder_of
from studio.sdk.helpers import (
    SHEET_SUFFIXES,
    append_rows,
    as_text,
    by_name,
    in_thread,
    is_file,
    kind_of,
    placeholders,
    render,
    render_value,
    required_fields,
    sheet_bytes,
    stack_of,
    write_atomically,
)

_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|\ud800-\udfff]')
_PATIENCE_SECONDS = 120


class WriteFileConfig(sdk.NodeConfig):
    folder: str = Field(
        "output",
        min_length=1,
        description="The only folder that it writes to, relative to this file.",
        json_schema_extra={"x-editor": "folder"},
    )
    path: sdk.PromptText = Field(
        min_length=1,
        title="File name",
        description="Within the folder. With .csv or .xlsx, objects become rows.",
        json_schema_extra={"x-editor": "prompt-line", "x-placeholder": "ledger.xlsx"},
    )
    content: Any = Field(
        "{message}",
        description="A row of named columns, a text or a {field}. A lone {field} keeps its type.",
        json_schema_extra={"x-placeholders": True, "x-editor": "content"},
    )
    append: bool = Field(False, title="Add to its end", description="Keep what the file holds, and add to it.")
    overwrite: bool = sdk.folded(False, description="Replace a file that this run did not write.")
    output: str = sdk.folded("", description="A field that takes the written file, to pass it on.")
    guests_share: bool = sdk.folded(
        False, description="Serve the graph to guests although one's run may read what another's wrote here."
    )


class WriteFile(sdk.Node):
    type_name = "write_file"
    label = "Write a file"
    summary = (
        "Writes text, JSON or a file to a folder, or adds rows to a CSV file or an Excel spreadsheet (a workbook)."
    )
    icon = "file-export-outline"
    colour = "green"
    Config = WriteFileConfig
    config: WriteFileConfig
    kind_metadata = sdk.NodeMetadata(side_effects=True)
    works_on_copies = True

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Continue:
        config, host, request = self.config, sink.host, await self.preview(state, sink)
        name, content = request["path"], request["content"]

        async def write() -> sdk.Json:
            sink.note("tool_call", id=name, name="write_file", arguments=request)
            file = await in_thread(lambda: self._write(name, content, host, sink.span))
            done = "not written in a dry run" if host.dry_run else "written to a copy" if host.trial else "written"
            sink.note("tool_result", id=name, name="write_file", result=f"{name}: {done}", failed=False)
            return file

        call = None if host.trial else sdk.OutsideCall(request, [config.folder, config.append])
        file = await sink.step("write", write, side_effects=not host.trial, call=call)
        return sdk.Continue(sdk.NodeOutput({config.output: file} if config.output else {}, memo=name))

    async def preview(self, state: sdk.State, sink: sdk.Sink) -> sdk.Json:
        return {"path": _filled(self.config.path, state), "content": render_value(self.config.content, state)}

    async def commit(self, memo: sdk.Json, sink: sdk.Sink) -> None:
        sink.host.files.written[folder_of(self.planned) / memo] = sink.span

    def _write(self, name: str, content: sdk.Json, host: sdk.Host, span: str) -> sdk.Json:
        from filelock import FileLock

        config, original = self.config, folder_of(self.planned)
        rows = _as_rows(content, name)
        if config.append and (is_file(content) or name.lower().endswith(".json")):
            raise sdk.StudioError(f"nothing can be added to the end of {name}; for objects, use .jsonl, .csv or .xlsx")
        data = None if rows is not None and config.append and not host.dry_run else _as_bytes(content, rows, name, host)
        if host.dry_run:
            return host.files.add(data or b"", name) if config.output else None
        folder = host.working_folder(original, True)
        if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()) or path.is_dir():
            raise sdk.StudioError(f"'{name}' is no file within {original}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(".studio.lock"), _PATIENCE_SECONDS):
                if data is None:
                    append_rows(path, rows or []) if rows else None
                elif config.append:
                    with path.open("ab") as file:
                        file.write(data if data.endswith(b"\n") else data + b"\n")
                elif config.overwrite or _follows(host.files.written.get(original / name), span) or not path.exists():
                    write_atomically(path, data)
                elif path.read_bytes() != data:
                    ways = "put a {field} that differs in its name, or turn on append or overwrite"
                    raise sdk.StudioError(f"{original / name} is there already, from another run or item: {ways}")
                return host.files.add(path, path.name) if config.output and path.exists() else None
        except OSError as error:
            raise sdk.StudioError(f"cannot write {original / name}: {error.strerror or error}") from None

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterable[sdk.Problem]:
        if Path(node.settings.path).is_absolute() or ".." in Path(node.settings.path).parts:
            yield node.problem("this leads out of the folder; put the place in 'folder', and only a name here", "path")
        if node.settings.content == {} and node.settings.path.lower().endswith(SHEET_SUFFIXES):
            yield node.problem("the row has no columns yet, so nothing would be written", "content")

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return required_fields([node.settings.path, node.settings.content])

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return filter(None, [node.settings.output])

    @classmethod
    def needs(cls, node: sdk.PlannedNode) -> Iterable[sdk.Need]:
        name = node.settings.path
        for found in reversed(list(placeholders(name))):
            name = f"{name[: found.start]}*{name[found.end :]}"
        if node.settings.append and node.settings.output:  # The run then gets all that others have added.
            yield sdk.Need("folder", str(folder_of(node)))
        yield sdk.Need("folder", str(folder_of(node)), writes=re.sub(r"\*+", "*", name))

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        settings = node.settings
        yield sdk.Badge("playlist-plus" if settings.append else "file-outline", f"{settings.folder}/{settings.path}")

    @classmethod
    def initial_config(cls, name: str) -> dict[str, sdk.Json]:
        return {"path": "results.xlsx", "content": {}, "append": True}


def _follows(earlier: str | None, span: str) -> bool:
    """Another item of a map has a result of its own, which this one does not revise."""
    frames = zip(stack_of(earlier or ""), stack_of(span), strict=False)
    return earlier is not None and not any(
        a.unit == "item" and a.span == b.span and a.item != b.item for a, b in frames
    )


def _filled(path: str, fields: Mapping[str, sdk.Json]) -> str:
    """A field is part of one name, so it can choose neither a folder nor a hidden file."""
    filled, done = "", 0
    for found in placeholders(path):
        filled += render(path[done : found.start], {})
        text = _NOT_IN_A_NAME.sub("_", as_text(by_name(render_value(path[found.start : found.end], fields)))).strip()
        filled, done = filled + (re.sub(r"^\.", "_", text) if filled[-1:] in ("", "/") else text), found.end
        if not text and not found.optional:
            raise sdk.StudioError(f"{found} is empty, so it cannot name a file")
    return filled + render(path[done:], {})


def _as_rows(content: sdk.Json, name: str) -> list[Mapping[str, sdk.Json]] | None:
    """None unless the file is a table."""
    if not name.lower().endswith(SHEET_SUFFIXES) or is_file(content):
        return None
    rows = list(content) if isinstance(content, list | tuple) else [content]
    if wrong := [kind_of(row) for row in rows if not isinstance(row, Mapping)]:
        raise sdk.StudioError(
            f'a row of {name} must be an object, such as {{"total": "{{total}}"}}, and not {wrong[0]}'
        )
    return rows


def _as_bytes(content: sdk.Json, rows: list[Mapping[str, sdk.Json]] | None, name: str, host: sdk.Host) -> bytes:
    suffix = Path(name).suffix.lower()
    if rows is not None:
        return sheet_bytes(suffix, list({key: None for row in rows for key in row}), rows)
    if is_file(content):
        return host.files.read(content)
    if suffix == ".jsonl":
        items = content if isinstance(content, list | tuple) else [content]
        content = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=2) + "\n"
    return text.encode(errors="backslashreplace")
