"""Commands that reach other files: modules, and the user's library."""

from pathlib import Path

from studio import edits
from studio.base.files import make_folder
from studio.base.problems import StudioError
from studio.document.document import SUFFIX, Document
from studio.document.storage import save_document
from studio.editor.kit import dialogs
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.templates.consequences import apply_and_tell
from studio.editor.templates.subjects import TemplateRef, the_node
from studio.editor.window.window import Window
from studio.user.library import library_or_shipped, own_folders
from studio.user.settings import Settings, home, update_settings

_GRAPH_FILES = f"Graphs (*{SUFFIX})"


async def extract_module(window: Window, session: Session) -> None:
    node = the_node(session)
    document = session.document_of(node.place)
    if document.path is None:
        raise StudioError("save this file first, so that the module can be named relative to it")
    path = await dialogs.ask_save_path(
        window, f"Extract {node.name} to a module", document.folder / (node.name + SUFFIX), _GRAPH_FILES
    )
    if path is None:
        return
    path = path.resolve()
    if path == session.path or path in session.planner.build.files:
        raise StudioError(f"this graph is made from {path.name}; choose another name for the module")
    document, module = edits.extract_module(session.document_of(node.place), node.place.declaration, path)
    save_document(module)
    copied = [*module.templates, *module.resources()]
    notes = [f"the module has its own copy of {', '.join(copied)}"] if copied else []
    if node.templates and "template" not in (document.declaration(node.place.declaration) or {}):
        notes.append(f"the node {node.name} no longer follows the template {node.templates[0]}")
    apply_and_tell(window.workspace, session, f"Extract {node.name}", document, notes)


def inline_module(workspace: Workspace, session: Session) -> None:
    node = the_node(session)
    if node.body is None or node.body.nodes_place.declaration or node.body.nodes_place.file == node.place.file:
        raise StudioError(f"the source of '{node.name}' could not be loaded; see Problems")
    module = _supplied(session, node.body.nodes_place.file) or session.document_of(node.body.nodes_place)
    document = edits.inline_module(session.document_of(node.place), node.place.declaration, module)
    apply_and_tell(workspace, session, f"Inline {node.name}", document)


def _supplied(session: Session, file: Path | None) -> Document | None:
    """A module from a plugin source. The plan keeps it under `type:digest`, and names it `(type source digest)`."""
    key = file.name.strip("()").replace(" source ", ":") if file else ""
    return Document(session.plan.sources[key], file) if key in session.plan.sources else None


async def add_folder(window: Window) -> None:
    if folder := await dialogs.ask_folder(window, "Add Library Folder", Path.home()):
        _set_listed(window.workspace, folder, True)
        window.workspace.notify(f"The templates of the {SUFFIX} files in {folder} are now in the library.")


def remove_folder(workspace: Workspace, folder: Path) -> None:
    """The folder itself stays."""
    _set_listed(workspace, folder, False)


def _set_listed(workspace: Workspace, folder: Path, is_listed: bool) -> None:
    def change(settings: Settings) -> None:
        others = [each for each in settings.library_folders if Path(each).expanduser() != folder]
        settings.library_folders = [*others, str(folder)] if is_listed else others

    update_settings(change)
    workspace.settings_changed.emit()


async def copy_to_library(window: Window, session: Session, template: TemplateRef) -> None:
    """Write a template, with all that it needs, to the user's first library folder. One is made if there is none."""
    folder = next(iter(own_folders()), home() / "library")
    path = folder / (template.name + SUFFIX)
    if not await dialogs.may_write(window, path):
        return
    fragment = edits.template_fragment(session.document_of(template.place), template.name)
    document, _ = edits.adopt(Document(Document.new(template.name).data, path), "", fragment)
    make_folder(folder)
    save_document(document)
    if folder in library_or_shipped():
        window.workspace.settings_changed.emit()
    else:
        _set_listed(window.workspace, folder, True)
    window.workspace.notify(f"Copied {template.name} to {path}.")
