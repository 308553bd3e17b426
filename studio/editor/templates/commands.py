"""This package's rows in the action table."""

from functools import partial

from studio.editor.kit.wording import kind_title
from studio.editor.sessions.session import Session
from studio.editor.templates import files, linking, renaming, structure
from studio.editor.templates.subjects import has_template, only_node, the_template
from studio.editor.window.actions import Action
from studio.editor.window.window import Window
from studio.sdk.container import Container
from studio.sdk.registry import node_types, plain_container

_row = partial(Action, menu="Graph", context=("node",))


def add_commands(window: Window) -> None:
    window.commands.add(*_structure_rows(window), *_template_rows(window), *_file_rows(window))


def _structure_rows(window: Window) -> list[Action]:
    workspace, row = window.workspace, partial(_row, group="3 structure")

    def group(kind: type[Container]) -> Action:
        name = kind.type_name
        run = partial(structure.group, workspace, kind=kind)
        shortcut = "Ctrl+G" if kind is plain_container() else ""
        title = f"Group Into {kind_title(kind).title()}"
        return row(f"graph.group_{name}", title, run, enabled=_has_nodes, icon=kind.icon, shortcut=shortcut)

    return [
        _row(
            "graph.rename",
            "Rename…",
            partial(renaming.ask_to_rename, window),
            enabled=_has_one_subject,
            group="3 rename",
            icon="rename-box-outline",
            shortcut="F2",
            menu="Edit",
        ),
        *(group(kind) for kind in node_types().values() if issubclass(kind, Container) and not kind.section),
        row(
            "graph.ungroup",
            "Ungroup",
            partial(structure.ungroup, workspace),
            enabled=_is_own_container,
            icon="ungroup",
            shortcut="Ctrl+Shift+G",
        ),
    ]


def _template_rows(window: Window) -> list[Action]:
    row = partial(_row, group="5 templates")
    return [
        row(
            "template.save",
            "Save as Template…",
            partial(linking.save_as_template, window),
            enabled=_has_nodes,
            icon="shape-plus-outline",
        ),
        row(
            "template.edit",
            "Edit Template",
            lambda session: linking.edit(session, the_template(session)),
            enabled=_uses_template,
            icon="pencil-outline",
        ),
        row(
            "template.derive",
            "Derive Template…",
            lambda session: linking.derive(window, session, the_template(session)),
            enabled=has_template,
        ),
        row(
            "template.uses",
            "Find Uses of Template",
            lambda session: linking.find_uses(window, session, the_template(session)),
            enabled=has_template,
            shortcut="Shift+F12",
        ),
        row(
            "template.detach",
            "Detach From Template",
            partial(linking.detach, window.workspace),
            enabled=_any_linked,
            icon="link-variant-off",
        ),
    ]


def _file_rows(window: Window) -> list[Action]:
    row = partial(_row, group="6 modules")
    return [
        row(
            "module.extract",
            "Extract to Module…",
            partial(files.extract_module, window),
            enabled=_is_own_container,
            icon="file-export-outline",
        ),
        row(
            "module.inline",
            "Inline Module",
            partial(files.inline_module, window.workspace),
            enabled=_is_module,
            icon="file-import-outline",
        ),
        Action(
            "library.add_folder",
            "Add Library Folder…",
            partial(files.add_folder, window),
            "File",
            "2",
            icon="folder-plus-outline",
            needs_session=False,
        ),
    ]


def _has_nodes(session: Session) -> bool:
    nodes = session.container.body.nodes if session.container.body else {}
    return any(name in nodes for name in session.selection.nodes)


def _has_one_subject(session: Session) -> bool:
    return not session.selection or only_node(session) is not None


def _is_module(session: Session) -> bool:
    return bool((node := only_node(session)) and node.config.get("source"))


def _is_own_container(session: Session) -> bool:
    return bool((node := only_node(session)) and node.body) and not _is_module(session)


def _uses_template(session: Session) -> bool:
    return bool((node := only_node(session)) and node.templates)


def _any_linked(session: Session) -> bool:
    return any(node.templates for node in session.selected_nodes)
