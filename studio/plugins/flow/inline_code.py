"""Python that is written in a node's settings."""

import ast
import hashlib
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from studio.sdk import Need, PlannedNode, StudioError
from studio.sdk.helpers import in_thread, load_source

_ENTRY = "run"
_IMPORT = re.compile(r"^[ \t]*(?:from|import) +(\w[\w.]*)", re.M)
_SECRET = re.compile(r"""\bsecret\(\s*["'](\w+)["']""")


class InlineCode:
    def __init__(self, node: PlannedNode) -> None:
        self._node = node
        self._source: str = node.settings.code
        self._checksum = hashlib.sha256(self._source.encode()).hexdigest()[:12]
        self._name = f"(code {self._checksum})"
        self._digest = ""

    def problem(self) -> str | None:
        """Found without running it."""
        try:
            tree = ast.parse(self._source)
            compile(tree, self._name, "exec", dont_inherit=True)
        except SyntaxError as error:
            return f"line {error.lineno or 1}: {error.msg}"
        except (ValueError, RecursionError, MemoryError) as error:
            return f"it is not Python that can be read: {error}"
        names = (getattr(each, key, None) for each in ast.walk(tree) for key in ("name", "asname", "id"))
        return None if _ENTRY in names else f"the code must define {_ENTRY}(state)"

    async def load(self) -> Callable[..., Any]:
        folder = self._node.folder_of("code")
        with self.pointing_at_lines():
            module, self._digest = await in_thread(lambda: load_source(self._source, self._name, folder))
        if not callable(function := getattr(module, _ENTRY, None)):
            raise StudioError(f"the code must define {_ENTRY}(state)")
        return function  # type: ignore[no-any-return]

    def digest(self) -> str:
        return self._digest

    def needs(self) -> Iterator[Need]:
        # With the checksum, a change to the code is asked about again.
        yield Need("code", f"the Python written in {self._node.path} ({self._checksum})")
        yield from (Need("variable", name) for name in _SECRET.findall(self._source))
        for name in _IMPORT.findall(self._source):
            stem = self._node.folder_of("code").joinpath(*name.split("."))
            yield from (
                Need("code", name, file) for file in (stem / "__init__.py", Path(f"{stem}.py")) if file.is_file()
            )

    @contextmanager
    def pointing_at_lines(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if self._name in each.filename]
            if not lines:
                raise
            kind = "" if isinstance(error, StudioError) else f"{type(error).__name__}: "
            raise StudioError(f"line {lines[-1]}: {kind}{error}") from error
