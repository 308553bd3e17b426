"""Settings whose text is kept in a file: it is shown and edited in their place, and saved with the graph."""

from pathlib import Path

from studio.base.files import make_folder
from studio.base.names import FILE, as_name, unique_name
from studio.base.problems import Place, StudioError
from studio.base.values import Json
from studio.document.text_files import named_file, save_text, text_document, text_file, text_in
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.session import Session
from studio.editor.shell.saving import is_original
from studio.sdk.plan import TEXT_SOURCE

_FOLDER = "prompts"


def file_of(session: Session, value: Json, place: Place) -> Path | None:
    """The file that `value`, which is written at `place`, names. None too if the plan could not read it."""
    if (name := named_file(value)) is None:
        return None
    try:
        file = text_file(name, place.file.parent if place.file else Path.cwd())
    except StudioError:  # The plan says what is wrong with the name.
        return None
    return file if f"{TEXT_SOURCE}{file}" in session.shown_plan.sources else None


def text_of(session: Session, file: Path) -> str:
    edited = session.open_documents.get(file)
    return str(text_in(edited) if edited else session.shown_plan.sources[f"{TEXT_SOURCE}{file}"]["text"])


def may_change(session: Session, file: Path) -> bool:
    """Not an example's file, nor one that stands for what a past run read."""
    return not is_original(file) and f"{TEXT_SOURCE}{file}" not in session.stored_sources


def change(session: Session, file: Path, text: str, merge: str) -> None:
    if text != text_in(session.buffer_of(file).document):
        session.apply(f"Edit {file.name}", text_document(text, file), merge=merge)


def may_make_file(session: Session, place: Place) -> bool:
    return bool(place.file and is_editable(place) and not session.is_draft and not is_original(place.file))


def make_file(place: Place, wanted: str, text: str) -> Json:
    """Write `text` to a new file beside the graph, and return the setting that names it."""
    assert place.file
    folder = place.file.parent / _FOLDER
    name = unique_name(as_name(wanted), {each.stem for each in folder.glob("*.md")}) + ".md"
    make_folder(folder)
    save_text(text, folder / name)
    return {FILE: f"{_FOLDER}/{name}"}
