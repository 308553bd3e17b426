"""Names, and the declaration keys that are made of them: `node`, `sub>node`, `@Template>node`, `""` for the root."""

import re
import unicodedata
from collections.abc import Container

ENTRY, EXIT, CONTROLLER, TERMINATE = RESERVED_NAMES = ("ENTRY", "EXIT", "CONTROLLER", "TERMINATE")
LIFECYCLES = ("$shared", "$factory")
"""The keys by which a setting names a resource."""
CALLER = "caller"
"""The input that says who a run is for. A graph need not declare it, and every node can read it."""
GUESTS_FOLDER = ".guests"
"""In a workspace, it holds a folder for each guest. Being hidden, it is passed over by knowledge and triggers."""
DELEGATES = "delegates"
"""The setting in which a node that is no container lists nodes that it may run."""
FILE = "$file"
"""The key by which a setting takes its text from a file."""

_PLAIN_NAME = re.compile(r"[\w-]+")


def is_name(text: str) -> bool:
    """Whether `text` holds only letters of any script, digits, `_` and `-`."""
    return _PLAIN_NAME.fullmatch(text) is not None or (bool(text) and all(map(_is_name_character, text)))


def _is_name_character(character: str) -> bool:
    # Many scripts write their vowels as marks, which `\w` leaves out.
    return character.isalnum() or character in "_-" or unicodedata.category(character).startswith("M")


def name_problem(name: str, *, allow_reserved: bool = False) -> str | None:
    if not name:
        return "the name is empty"
    if not is_name(name):
        return f"'{name}' cannot be a name: use letters, digits, _ and -, as in '{as_name(name)}'"
    if name.upper() in RESERVED_NAMES and not allow_reserved:
        return f"'{name}' is reserved for the {name.upper()} port; choose another name"
    return None


def as_name(text: str, fallback: str = "node") -> str:
    """The valid name that is closest to free text."""
    name = "_".join("".join(c if _is_name_character(c) else " " for c in text).split()) or fallback
    return f"{name}_" if name.upper() in RESERVED_NAMES else name


def snake_case(name: str) -> str:
    """A node's name from its template's: `CodeReviewer` → `code_reviewer`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def camel_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split("[_-]", name)) or name


def unique_name(wanted: str, taken: Container[str]) -> str:
    """`wanted`, or if it is taken the next free one of `critic2`, `critic3`, …"""
    if wanted not in taken:
        return wanted
    stem = wanted.rstrip("0123456789")
    digits = wanted[len(stem) :]
    number = int(digits) + 1 if 0 < len(digits) < 10 else 2
    while f"{stem}{number}" in taken:
        number += 1
    return f"{stem}{number}"


def endpoint(text: str) -> str:
    """The end of an edge as it is meant: without stray spaces, and a port in capitals."""
    name = text.strip()
    return name.upper() if name.upper() in RESERVED_NAMES else name


def child_key(scope: str, name: str) -> str:
    return f"{scope}>{name}" if scope else name


def split_key(key: str) -> tuple[str, str]:
    """The scope that holds a node, and the node's name."""
    scope, _, name = key.rpartition(">")
    return scope, name


def without_root(path: str) -> str:
    """A node's path without the graph's name, which every path would repeat."""
    return path.partition(">")[2]


def is_template_key(key: str) -> bool:
    """Whether `key` names a template itself, and not a node."""
    return key.startswith("@") and ">" not in key


def is_within(key: str, scope: str) -> bool:
    """Whether `key` is `scope` or lies inside it. Templates lie outside the root."""
    return key == scope or (key.startswith(scope + ">") if scope else not key.startswith("@"))
