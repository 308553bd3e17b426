"""Reads an agent's tooling: skills, MCP servers, and the functions that the built-in tools can stand for."""

from pathlib import Path

from studio.plugins.chatdev.conversion.leftovers import Tree, leftover
from studio.plugins.chatdev.conversion.resources import Resources
from studio.plugins.chatdev.conversion.section import Section
from studio.plugins.chatdev.conversion.stores import found_path
from studio.sdk.helpers import resource_without_secrets

_ALL_FILE_TOOLS = ("read_file", "list_files", "search_files", "write_file", "edit_file", "delete_file")
_SKILLS = ".agents/skills"
_INSTALL = "install_python_packages"
_UV_TOOLS = ("init_python_env", _INSTALL, "uv_run")
_SOURCES = {"files": _ALL_FILE_TOOLS, "chat_code": (*_UV_TOOLS, "execute_code")}
_STAND_INS = {
    "uv_related:All": _UV_TOOLS,
    "code_executor:All": ("execute_code",),
    **{name: (name,) for name in _SOURCES["chat_code"]},
    "file:All": _ALL_FILE_TOOLS,
    "describe_available_files": ("list_files",),
    "list_directory": ("list_files",),
    "load_file": ("read_file",),
    "read_text_file_snippet": ("read_file",),
    "read_file_segment": ("read_file",),
    "search_in_files": ("search_files",),
    "save_file": ("write_file",),
    "create_folder": ("write_file",),  # Writing a file makes its folders.
    "apply_text_edits": ("edit_file",),
    "delete_path": ("delete_file",),
}


def read_tools(config: Section, resources: Resources, leftovers: list[Tree]) -> list[Tree]:
    sources: list[Tree] = []
    functions: dict[str, set[str]] = {}
    for entry in config.sections("tooling"):
        kind, inner = entry.word("type").lower(), entry.section("config")
        prefix = entry.word("prefix") and f"{entry.word('prefix')}_"
        if kind == "function":
            functions.setdefault(prefix, set()).update(_functions(entry, leftovers))
        elif kind in ("mcp_local", "mcp_remote"):
            settings = _local(inner, leftovers) if kind == "mcp_local" else _remote(inner)
            sources.append({"type": "mcp", **settings, "prefix": prefix})
        elif entry.table:
            leftovers.append(leftover(f"tooling of the type '{kind}' is not available", {"tooling": entry.table}))
    for prefix, wanted in functions.items():
        for kind, offered in _SOURCES.items():
            if only := [tool for tool in offered if tool in wanted]:
                sources.append({"type": kind, "only": only, "prefix": prefix, "network": _INSTALL in only})
    references = []
    for settings in sources:
        clean, warnings = resource_without_secrets({key: value for key, value in settings.items() if value})
        leftovers += map(leftover, warnings)
        references.append(resources.reference(settings["type"], clean, config.variables))
    return references


def read_skills(config: Section, resources: Resources, leftovers: list[Tree]) -> list[Tree]:
    skills = config.section("skills")
    if not skills.flag("enabled"):
        return []
    paths = {name: found_path(config, f"{_SKILLS}/{name}") for name in _names(skills, "allow") or [""]}
    if lacking := [f"{_SKILLS}/{name}" for name, path in paths.items() if not Path(path).is_absolute()]:
        warning = f"these skills were not found, and the agent runs without: {', '.join(lacking)}"
        leftovers.append(leftover(warning, {"skills": config.written("skills")}))
    found = [path for path in paths.values() if Path(path).is_absolute()]
    return [resources.reference("skills", {"type": "skills", "paths": found}, config.variables)] if found else []


def _names(config: Section, key: str) -> list[str]:
    listed = config.written(key)
    is_bare = isinstance(listed, list) and all(isinstance(item, str) for item in listed)
    return config.texts(key) if is_bare else [each.required("name") for each in config.sections(key)]


def _functions(entry: Section, leftovers: list[Tree]) -> list[str]:
    names = _names(entry.section("config"), "tools")
    if lacking := [name for name in names if name not in _STAND_INS]:
        warning = f"these ChatDev tools are not available, and the agent runs without: {', '.join(lacking)}"
        leftovers.append(leftover(warning, {"tooling": entry.table}))
    return [tool for name in names for tool in _STAND_INS.get(name, ())]


def _local(config: Section, leftovers: list[Tree]) -> Tree:
    command = config.text("command") or config.required("command")
    arguments = config.portable_texts("args")
    if config.written("wait_for_log"):
        warning = "'wait_for_log' is not applied: the server counts as ready when it answers"
        leftovers.append(leftover(warning, {"wait_for_log": config.written("wait_for_log")}))
    settings = {"command": command, "args": arguments, "cwd": config.text("cwd"), "env": _entries(config, "env")}
    # Never less than our own default: ChatDev's few seconds do not cover a first download.
    patience = config.number("startup_timeout", 0)
    return settings | {"startup_timeout": patience > 60 and patience}


def _remote(config: Section) -> Tree:
    url = config.text("server") or config.required("server")
    return {"url": url, "headers": _entries(config, "headers"), "timeout": config.number("timeout", 0)}


def _entries(config: Section, key: str) -> dict[str, str]:
    section = config.section(key)
    return {name: section.text(name) for name in section.table}
