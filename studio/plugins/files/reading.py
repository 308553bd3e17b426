"""The nodes that list the files of a folder, and read one as text."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from studio import sdk
from studio.sdk.helpers import (
    files_in,
    files_of,
    in_thread,
    is_file,
    kind_of,
    note_read,
    placeholders,
    render,
    render_value,
    required_fields,
)

MOST_FILES, MOST_BYTES = 10_000, 2_000_000_000


def folder_of(node: sdk.PlannedNode) -> Path:
    return (node.folder_of("folder") / Path(node.settings.folder).expanduser()).resolve()


class ListFilesConfig(sdk.NodeConfig):
    folder: str = Field(min_length=1, description="Relative to this file.", json_schema_extra={"x-editor": "folder"})
    pattern: str = Field("*", description="Such as *.pdf, or **/* for subfolders too. Separate several by commas.")
    output: str = Field(
        "files", min_length=1, description="The field that takes them.", json_schema_extra={"x-fields": "writes"}
    )


class ListFiles(sdk.Node):
    type_name = "list_files"
    label = "List files"
    summary = "Takes the files of a folder, such as PDFs, photos or Excel spreadsheets, in the order of their names."
    icon = "folder-open-outline"
    colour = "green"
    Config = ListFilesConfig
    config: ListFilesConfig

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Continue:
        def take() -> list[sdk.Json]:
            return [sink.host.files.add(path, path.name) for path in self._paths(sink.host)]

        return sdk.Continue(sdk.NodeOutput({self.config.output: await in_thread(take)}))

    def _paths(self, host: sdk.Host) -> list[Path]:
        original = folder_of(self.planned)
        if not (folder := host.working_folder(original, False)).is_dir():
            raise sdk.StudioError(f"there is no folder {original}")
        found = {path for each in self.config.pattern.split(",") for path in files_of(folder, each.strip() or "*")}
        if len(found) > MOST_FILES or sum(path.stat().st_size for path in found) > MOST_BYTES:
            limit = f"{MOST_FILES:,} files or {MOST_BYTES // 10**9} GB"
            raise sdk.StudioError(
                f"{original} is past the limit of {limit}; run it as a batch: studio batch FILE FOLDER"
            )
        inner = folder.rglob("*/") if "/" in self.config.pattern else ()
        for path in (folder, *inner, *found):
            note_read(path)
        return sorted(found, key=lambda path: str(path).casefold())

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return [node.settings.output]

    @classmethod
    def needs(cls, node: sdk.PlannedNode) -> Iterable[sdk.Need]:
        yield sdk.Need("folder", str(folder_of(node)))

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        yield sdk.Badge("folder-outline", f"{node.settings.folder.rstrip('/')}/{node.settings.pattern}")

    @classmethod
    def initial_config(cls, name: str) -> dict[str, sdk.Json]:
        return {"folder": "inbox"}


class ReadFileConfig(sdk.NodeConfig):
    file: sdk.PromptText = Field(
        "",
        description="A {field} that holds a file, or a path relative to this file. By default, the file that arrives.",
        json_schema_extra={"x-editor": "prompt-line", "x-placeholder": "{invoice}"},
    )
    output: str = Field(
        "text", min_length=1, description="The field that takes its text.", json_schema_extra={"x-fields": "writes"}
    )
    plain: bool = sdk.folded(
        False,
        description="For code to read: HTML stays HTML, nothing is escaped, and JSON and YAML are formatted anew.",
    )


class ReadFile(sdk.Node):
    type_name = "read_file"
    label = "Read a file"
    summary = "Reads a PDF, a Word file, an Excel spreadsheet, a scan or another document as Markdown text."
    icon = "file-document-outline"
    colour = "green"
    Config = ReadFileConfig
    config: ReadFileConfig

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Continue:
        from studio.plugins.documents import as_markdown, plain_text, read_document

        def text_of(file: sdk.Json) -> sdk.Json:
            if isinstance(file, list | tuple):
                return [text_of(each) for each in file]
            if not is_file(file):  # A text may be a model's or a caller's, so it never names a path.
                raise sdk.StudioError(
                    f"{self.config.file} is {kind_of(file)}, and not a file; declare that input as a file"
                )
            data = sink.host.files.read(file)
            if self.config.plain and (text := plain_text(data, file["name"])) is not None:
                return text
            return as_markdown(read_document(data, file["name"], media_type=file["media_type"]))

        text = await in_thread(lambda: text_of(self._file(state, sink.host)))
        return sdk.Continue(sdk.NodeOutput({self.config.output: text}))

    def _file(self, state: sdk.State, host: sdk.Host) -> sdk.Json:
        if path := _named_path(self.planned):
            note_read(path := host.working_folder(path.parent, False) / path.name)
            return host.files.add(path, path.name)
        if self.config.file:
            return render_value(self.config.file, state)
        found = [value for value in state.values() if is_file(value)] or list(files_in(dict(state)))
        if len(found) != 1:
            raise sdk.StudioError(f"{len(found) or 'no'} files arrive, so say which to read, as in {{invoice}}")
        return found[0]

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return required_fields(node.settings.file)

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return [node.settings.output]

    @classmethod
    def needs(cls, node: sdk.PlannedNode) -> Iterable[sdk.Need]:
        if path := _named_path(node):
            yield sdk.Need("folder", str(path), path)

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        if node.settings.file:
            yield sdk.Badge("file-outline", node.settings.file)


def _named_path(node: sdk.PlannedNode) -> Path | None:
    written = node.settings.file
    is_path = written and not placeholders(written)
    return (node.folder_of("file") / Path(render(written, {})).expanduser()).resolve() if is_path else None
