"""Builds an agent's system and user messages from its config and state."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from studio.plugins.agent.attachments import Attachments
from studio.plugins.agent.images import image_part, is_image_url, is_inline_image, read_image
from studio.plugins.agent.outputs import DEFAULT_OUTPUT, named_keys
from studio.sdk import Container, Json, Message, Plan, PlannedNode, State, StudioError
from studio.sdk.helpers import CALLER, as_text, in_thread, is_file, placeholders, render, render_value

ROLE_PLACEHOLDER = "role_name"


def prompt_texts(config: Any) -> list[str]:
    """Every setting in which placeholders are replaced."""
    return [config.instructions, config.prompt_template or "", *(m.content for m in config.messages), *config.images]


def system_messages(node: PlannedNode, state: State, show: Callable[[Json], str] = as_text) -> list[Message]:
    text = render(node.settings.instructions, _values(node, state), show)
    return [{"role": "system", "content": text}] if text else []


def written_messages(node: PlannedNode, state: State, show: Callable[[Json], str]) -> list[Message]:
    texts = ((each.role, render(each.content, _values(node, state), show)) for each in node.settings.messages)
    return [{"role": role, "content": text} for role, text in texts if text]


def user_text(node: PlannedNode, state: State, plan: Plan | None, attached: Attachments) -> tuple[str, list[str]]:
    """The rendered template and the values that it did not use; and those of them that are images."""
    config = node.settings
    unused = _unused_values(config, state)
    for name in _lent(node, unused.keys() - state.fields.keys(), plan):
        del unused[name]
    for path in _shared_out(node, state, plan):
        unused = _without(unused, path)
    inline = {name: value for name, value in unused.items() if is_inline_image(value)}
    listed = {name: value for name, value in unused.items() if name not in inline}
    if not config.prompt_template and list(listed) == [DEFAULT_OUTPUT]:
        parts = [attached.shown(listed[DEFAULT_OUTPUT])]
    else:
        descriptions = named_keys(node.incoming)
        parts = [render(config.prompt_template or "", _values(node, state), attached.shown)]
        parts += [_labelled(name, descriptions.get(name, ""), attached.shown(value)) for name, value in listed.items()]
    return "\n\n".join(filter(None, parts)), list(inline.values())


async def user_message(
    node: PlannedNode, state: State, texts: list[str], inline: list[str], attached: Attachments, takes_pdf: bool
) -> Message:
    """Documents come first, as a model follows a question best when it is near the end."""
    urls = await in_thread(lambda: _image_urls(node, state, attached)) if node.settings.images else []
    documents, others = await in_thread(lambda: attached.content(takes_pdf)) if attached.found else ([], [])
    text, others = "\n\n".join(filter(None, [*documents, *texts])), [*map(image_part, urls + inline), *others]
    return {"role": "user", "content": [{"type": "text", "text": text}, *others] if others else text}


def text_of(message: Message) -> str:
    """A message without its images."""
    content = message["content"] or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def image_files(node: PlannedNode) -> list[Path]:
    """The files that `images` names outright."""
    written = (render(entry, {}) for entry in node.settings.images if not placeholders(entry))
    return [node.folder_of("images") / entry for entry in written if not is_image_url(entry)]


def _values(node: PlannedNode, state: State) -> Mapping[str, Json]:
    if not node.settings.role_name:
        return state
    return ChainMap(cast("dict[str, Json]", state), {ROLE_PLACEHOLDER: node.settings.role_name})


def _unused_values(config: Any, state: State) -> dict[str, Json]:
    if config.exact_prompt:
        return {}
    used = _fields_in(prompt_texts(config))
    always = () if config.prompt_template else state.fields.keys() - _fields_in(config.images)
    return {name: state[name] for name in state if name in always or not (config.hide_unused_fields or name in used)}


def _lent(node: PlannedNode, attributes: set[str], plan: Plan | None) -> set[str]:
    """Those that are sent only by name: the run's caller, and what a delegate has of its agent."""
    if not (attributes and plan):
        return set()
    for each in (node, *plan.around(node), plan.root):
        if each.delegates and each is not node:
            return attributes
        attributes -= each.settings.attributes.keys()
        if each.kind and issubclass(each.kind, Container):
            attributes -= {*each.kind.context_names(each.settings)}
    return attributes & {CALLER}


def _shared_out(node: PlannedNode, state: State, plan: Plan | None) -> Iterator[tuple[str, ...]]:
    """What the containers around the node hand out in parts. To send it whole with each part grows with its square."""
    if plan:
        for outer in plan.around(node):
            if outer.kind and issubclass(outer.kind, Container):
                yield from outer.kind.shared_out(outer, state)


def _without(values: dict[str, Json], path: tuple[str, ...]) -> dict[str, Json]:
    name, *inner = path
    value = values.get(name)
    if inner and isinstance(value, dict):
        if rest := _without(value, tuple(inner)):
            return {**values, name: rest}
    elif inner or not isinstance(value, list | tuple | dict | str):
        return values
    return {key: each for key, each in values.items() if key != name}


def _fields_in(texts: Iterable[str]) -> set[str]:
    return {placeholder.field for text in texts for placeholder in placeholders(text)}


def _labelled(name: str, description: str, text: str) -> str:
    label = f"{name} ({description})" if description and description != name else name
    return f"{label}:\n{text}" if "\n" in text else f"{label}: {text}"


def _image_urls(node: PlannedNode, state: State, attached: Attachments) -> list[str]:
    urls = []
    for entry in node.settings.images:
        value = render_value(entry, state)
        for source in filter(None, value if isinstance(value, list) else [value]):
            if is_file(source):
                attached.shown(source)
            elif not isinstance(source, str):
                raise StudioError(f"the image {entry} is neither a URL nor a file")
            elif is_image_url(source):
                urls.append(source)
            else:
                file = _file_named_by_field(node, source) if placeholders(entry) else node.folder_of("images") / source
                urls.append(read_image(file))
    return urls


def _file_named_by_field(node: PlannedNode, name: str) -> Path:
    """A field may have been written by a model, so it can name only what the graph's author has laid out for it."""
    if not node.settings.image_folder:
        raise StudioError(
            f"the image '{name[:100]}' comes from a field, so it must be an http(s) or data: URL; "
            "to let fields name files, set image_folder to the folder that holds them"
        )
    folder: Path = (node.folder_of("image_folder") / node.settings.image_folder).resolve()
    file = (folder / name).resolve()
    if not file.is_relative_to(folder):
        raise StudioError(f"the image '{name[:100]}' lies outside the image_folder, {folder}")
    return file
