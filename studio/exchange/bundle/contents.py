"""Gathers the files of a bundle, and points every reference at its new place."""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath

from studio.base.files import read_bytes
from studio.base.names import as_name, unique_name
from studio.base.problems import Place, Problem, StudioError
from studio.base.values import Json
from studio.document.document import SUFFIX, Document
from studio.document.secrets import without_secrets
from studio.document.storage import absolute, dump_document
from studio.document.tree import Tree, map_document
from studio.materialize.memo import Memo
from studio.materialize.modules import Modules
from studio.sdk.plan import TEXT_SOURCE, Plan
from studio.sdk.resource import Need
from studio.user.imports import Imports, module_files
from studio.user.settings import library_folders

PROJECT = PurePosixPath("graph")
_PATH_SETTINGS = ("resources", "vars", "workspace", "image_folder", "interpreter", "args")
"""Where a text that looks like an absolute path is one. A prompt is left as it is."""
_FILE_REFERENCE = re.compile(r"\s*([^\n\0]{1,500}?)(:[\w.]+)?\s*")


class Contents:
    """Files under the graph's folder keep their place. Each other folder gets one under `external`."""

    def __init__(self, document: Document, plan: Plan, needs: Iterable[Need]) -> None:
        self.files: dict[PurePosixPath, bytes] = {}
        self.warnings: list[Problem] = []
        self.packages: set[str] = set()
        self.left_out: list[str] = []
        """The names of data files and folders that a run may read."""
        self._anchors = {document.folder: PROJECT}
        self._placed: dict[Path, PurePosixPath] = {}
        self._modules = Modules(document, Memo(), library_folders(), {}, plan.sources)
        self._needs = list(needs)
        self._needed = {absolute(need.file) for need in self._needs if need.file}
        self._carried = {
            root: files for each in plan.resources if each.kind for root, files in each.kind.bundled(each).items()
        }
        self._needed |= self._carried.keys()
        self.packages |= {name for each in plan.resources if each.kind for name in each.kind.packages}
        kinds = (each.kind for group in (plan.nodes.values(), plan.resources) for each in group)
        self.packages |= {kind.__module__.partition(".")[0] for kind in kinds if kind}
        self._pending: list[Document] = []
        self.graph = self._add(document)
        for path in filter(Path.is_absolute, map(Path, plan.sources)):
            self._add(self._modules.of_file(str(path), path.parent))
        for each in self._pending:
            self.files[self._place(_file_of(each))] = dump_document(self._relocated(each)).encode()
        for file in plan.text_files:  # Not from the disk, as a stored run's plan holds the text that it used.
            self.files[self._place(file)] = f"{plan.sources[f'{TEXT_SOURCE}{file}']['text']}\n".encode()
        self._add_needed_files(document.folder)
        self._add_carried_files()

    def _add(self, document: Document) -> PurePosixPath:
        if all(_file_of(document) != _file_of(other) for other in self._pending):
            self._pending.append(document)
        return self._place(_file_of(document))

    def _place(self, file: Path) -> PurePosixPath:
        if file not in self._placed:
            anchor = next((folder for folder in self._anchors if file.is_relative_to(folder)), file.parent)
            if anchor not in self._anchors:
                # Numbered, since the name of a folder may be that of its user.
                name = unique_name("1", {place.name for place in self._anchors.values()})
                self._anchors[anchor] = PROJECT / "external" / name
            self._placed[file] = self._anchors[anchor] / file.relative_to(anchor).as_posix()
        return self._placed[file]

    def _relocated(self, document: Document) -> Document:
        document, removed = without_secrets(document)
        self.warnings += removed
        return map_document(document, partial(self._declaration, document))

    def _declaration(self, document: Document, key: str, declaration: Tree) -> Tree:
        result = dict(declaration)
        file, mark, name = str(declaration.get("template", "")).rpartition("#")
        if mark:
            with contextlib.suppress(StudioError):  # It is written with a var, or is not in use.
                result["template"] = (
                    f"{self._link(document, self._add(self._modules.of_file(file, document.folder)))}#{name}"
                )
        if not key:
            result = self._settings(document, key, result)
            if isinstance(triggers := result.get("triggers"), list):  # A zip's empty folders are not unpacked.
                result["triggers"] = [{**each, "create": True} if "folder" in each else each for each in triggers]
            return result
        if isinstance(result.get("config"), dict):
            result["config"] = self._settings(document, key, result["config"])
        if "rules" in result:
            result["rules"] = self._value(document, Place(document.path, key, "rules"), result["rules"], "rules")
        return result

    def _settings(self, document: Document, key: str, settings: Tree) -> Tree:
        return {
            name: value
            if name in ("nodes", "edges", "templates", "layout")
            else self._value(document, Place(document.path, key, name), value, name)
            for name, value in settings.items()
        }

    def _value(self, document: Document, place: Place, value: Json, name: str) -> Json:
        if isinstance(value, dict) and name == "source":
            return self._source(document, value)
        if isinstance(value, dict):
            inherits = name in _PATH_SETTINGS
            return {key: self._value(document, place, item, name if inherits else key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(document, place, item, name) for item in value]
        if not isinstance(value, str) or not (reference := _FILE_REFERENCE.fullmatch(value)):
            return value
        file = absolute(document.folder / os.path.expanduser(reference[1]))  # noqa: PTH111 (never raises)
        if file in self._carried or (file in self._needed and not _is_private(file)):
            link = self._link(document, self._place(file))
            return value if link == posixpath.normpath(reference[1]) else link + (reference[2] or "")
        is_path = name in _PATH_SETTINGS or (place.key, name) == ("triggers", "folder")
        return self._relative(document, place, value) if is_path else value

    def _source(self, document: Document, source: Tree) -> Tree:
        try:
            module = self._modules.of_source(source, document.folder)
        except StudioError:  # It is written with a var, or is not in use.
            return source
        if source["type"].strip().lower() == "file":
            return {"type": "file", "path": self._link(document, self._add(module))}
        # What a plugin loaded is written out, so that the bundle needs neither the plugin nor its database.
        folder = self._link(document, self._place(_file_of(module)).parent)
        return {
            "type": "inline",
            "graph": self._relocated(module).data,
            **({"folder": folder} if folder != "." else {}),
        }

    def _relative(self, document: Document, place: Place, text: str) -> str:
        path = PureWindowsPath(text) if PureWindowsPath(text).is_absolute() else PurePosixPath(text)
        if not path.is_absolute() or (len(path.parts) < 3 and not os.path.exists(text)):  # noqa: PTH110 (never raises)
            return text  # `/c` and `/v1` are no files.
        if path.is_relative_to(document.folder):
            return path.relative_to(document.folder).as_posix()
        message = f"a bundle holds no absolute path, so '{text}' became '{path.name or '.'}'"
        self.warnings.append(Problem(message, place, severity="warning"))
        return path.name or "."

    def _link(self, document: Document, target: PurePosixPath) -> str:
        return posixpath.relpath(target, self._place(_file_of(document)).parent)

    def _add_needed_files(self, folder: Path) -> None:
        for need in self._needs:
            module = need.name.rpartition(":")[0].strip() if need.kind == "code" else ""
            if need.file is None:
                if module:
                    self._add_package(module)
                elif need.kind == "folder" and Path(need.name) not in self._carried:
                    self._name_folder(folder / need.name)
            elif _is_private(file := absolute(need.file)):
                self._warn(f"{file.name} may hold secrets, so it is left out", file)
            elif file.suffix == ".py":
                is_dotted = module and not module.endswith(".py")
                self._add_code(file, file.parents[module.count(".")] if is_dotted else file.parent)
            else:
                self.files[self._place(file)] = read_bytes(file)

    def _add_carried_files(self) -> None:
        for root, files in self._carried.items():
            for file in files:
                if _is_private(file):
                    self._warn(f"{file.name} may hold secrets, so it is left out", file)
                    continue
                try:
                    self.files.setdefault(self._place(root) / file.relative_to(root).as_posix(), read_bytes(file))
                except StudioError as error:
                    self._warn(f"it is left out: {error}", file)

    def _name_folder(self, folder: Path) -> None:
        """A workspace may hold anything, so what is in it is shared only by the user's own hand."""
        if "${" in str(folder) or any(names for _, _, names in os.walk(folder)):
            self.left_out.append(folder.name)
            self._warn(f"the folder {folder.name} is not bundled; add it to the zip if a run reads its files", folder)

    def _add_package(self, module: str) -> None:
        """A module that is not a file beside a graph: a package beside one, or an installed one."""
        for document in self._pending:
            if found := module_files(document.folder, module):
                for file in found:
                    self._add_code(file, document.folder)
                return
        self.packages.add(module.partition(".")[0])

    def _add_code(self, file: Path, root: Path) -> None:
        imports = Imports()
        for folder in dict.fromkeys((root, file.parent)):
            imports.follow(file, folder)
        for each in (file, *imports.neighbours):
            place = self._place(file).parent / Path(os.path.relpath(each, file.parent)).as_posix()
            self.files[PurePosixPath(posixpath.normpath(place))] = read_bytes(each)
        self.packages |= {
            name for name in imports.packages if not any(module_files(f, name) for f in (root, file.parent))
        }
        for data in sorted(imports.mentioned - {*imports.neighbours, *self._placed}):
            self.left_out.append(data.name)
            self._warn(f"the code names {data.name}, which is not bundled; add it to the zip if a run reads it", file)

    def _warn(self, message: str, file: Path) -> None:
        self.warnings.append(Problem(message, Place(file), severity="warning"))


def _file_of(document: Document) -> Path:
    return document.path or document.folder / f"{as_name(document.name)}{SUFFIX}"


def _is_private(file: Path) -> bool:
    name = file.name.lower()
    is_named_so = file.suffix != ".py" and ("credential" in name or "secret" in name)
    return is_named_so or name.startswith(".env") or name.endswith((".env", ".pem", ".key"))
