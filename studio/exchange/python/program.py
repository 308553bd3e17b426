"""Puts the program together: its imports, the graph with its modules, and a command line."""

import builtins
from pathlib import Path
from typing import Any

import studio
from studio.base.files import write_atomically
from studio.base.problems import GraphError, Place, Problem, StudioError
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.document.storage import absolute
from studio.edits.paths import relative_path
from studio.exchange.python.declarations import GraphSource, Script
from studio.exchange.python.links import without_links
from studio.exchange.python.syntax import Code, Group, quoted, render
from studio.materialize.memo import Memo
from studio.materialize.modules import Modules
from studio.sdk.plan import Plan
from studio.user.needs import needs_of
from studio.user.plans import plan_of
from studio.user.settings import library_folders

_OWN_NAMES = ("FOLDER", "Any", "Path", "argparse", "ask", "contextlib", "json", "main", "re", "regex", "sys")
_DOCSTRING = '''"""A graph exported from Agent Graph Studio.

Run it with `python THIS_FILE --input JSON`, or import `graph` and call `graph.invoke(fields)`.
"""'''
_MAIN = '''
def ask(request: Any) -> str:
    """Puts a barrier's question to the person at the terminal."""
    question = request.question
    print(question.prompt, *(f"[{choice}]" for choice in question.choices), file=sys.stderr)
    return input()


def main() -> int:
    parser = argparse.ArgumentParser(description="Run the graph and print its result as JSON.")
    parser.add_argument("--input", default="{}", metavar="JSON|@FILE", help="the input's fields")
    parser.add_argument("--var", action="append", default=[], metavar="NAME=TEXT", help="set a var")
    parser.add_argument("--answers", type=Path, metavar="FILE", help="JSON: each barrier's answers")
    parser.add_argument("--dry-run", action="store_true", help="use a stand-in for every model")
    parser.add_argument("--trial", action="store_true", help="ask the real models, but change nothing")
    args = parser.parse_args()
    try:
        fields = json.loads(Path(args.input[1:]).read_bytes() if args.input.startswith("@") else args.input)
        answers = json.loads(args.answers.read_bytes()) if args.answers else ask if sys.stdin.isatty() else None
        variables = {name: text for name, _, text in (pair.partition("=") for pair in args.var)}
        with contextlib.redirect_stdout(sys.stderr):  # Standard output carries only the result.
            result = graph.invoke(fields, vars=variables, answers=answers, dry_run=args.dry_run, trial=args.trial)
    except RunError as error:
        print(f"error: {error}", file=sys.stderr)
        return 3 if error.outcome.status == "waiting" else 1
    except (StudioError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(json.dumps(result, indent=2))
    return 0


if __name__ == "__main__":
    sys.exit(main())
'''


def export_python(document: Document, out: Path) -> list[Problem]:
    """Write the program, and return warnings. Raises `GraphError` for a graph that could not run."""
    plan = plan_of(document)
    # A var may be meant to be given on the command line.
    if errors := [problem for problem in plan.errors if not problem.message.startswith("the var '")]:
        raise GraphError(*errors)
    export = _Export(document, plan)
    try:
        text = export.text(absolute(out).parent)
        compile(text, str(out), "exec")
    except (KeyError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        # A template that nothing places has not been checked in full.
        message = f"it cannot be written as Python ({error!r}): look for a broken or very deeply nested template"
        raise GraphError(Problem(message, Place(document.path))) from error
    write_atomically(out, text.encode())
    return export.warnings


class _Export:
    def __init__(self, document: Document, plan: Plan) -> None:
        self.warnings: list[Problem] = []
        self._root = document
        self._plan = plan
        self._modules = Modules(document, Memo(), library_folders(), {}, plan.sources)
        self._variables: dict[Document, str] = {}
        self._script = Script({*dir(studio), *dir(builtins), *_OWN_NAMES, "graph"})
        self._retuned = {
            (node.place_of("source").file, node.place_of("source").declaration)
            for node in plan.nodes.values()
            if any(key.startswith("source.") for key in node.origins)
        }
        """Where a source is written of which some placement changes an entry."""
        self._keeps_sources = False

    def text(self, folder: Path) -> str:
        script = self._script
        graph = self._graph(self._root, "FOLDER")
        script.taken.remove("graph")
        script.assign("graph", graph)
        names = sorted({*script.imported, "RunError", "StudioError"})
        imports = render(Group("from studio import (", names, ")"))
        head = [
            _DOCSTRING,
            "",
            *(f"import {name}" for name in sorted({"argparse", "contextlib", "json", "sys", *script.modules})),
            "from pathlib import Path",
            "from typing import Any",
            "",
            *([f"from studio import {', '.join(names)}"] if len(imports) == 1 else imports),
            "",
            "# Relative paths, and the .env file, are looked for here.",
            f"FOLDER = {_joined('Path(__file__).absolute().parent', self._home(folder), folder)}",
        ]
        return "\n\n".join("\n".join(lines) for lines in (head, *script.statements)) + "\n\n" + _MAIN

    def _home(self, script_folder: Path) -> Path:
        """The graph's own folder if anything there is needed, else the program's."""
        needs = needs_of(self._plan)
        needed = {need.file for need in needs if need.file} | set(self._plan.text_files)
        files = sorted(relative_path(file, script_folder) for file in needed)
        if files:
            self._warn(f"the program needs these files where they are now: {', '.join(files)}", Place(self._root.path))
        has_images = any(node.config.get("images") for node in self._plan.nodes.values())
        uses_folder = files or self._keeps_sources or has_images or any(n.kind in ("folder", "command") for n in needs)
        return self._root.folder if uses_folder or (self._root.folder / ".env").is_file() else script_folder

    def _graph(self, document: Document, folder: str) -> Code:
        whole, left_out = without_secrets(without_links(document, self._modules.of_file))
        self.warnings += left_out
        return GraphSource(whole, self._script, self._module, is_root=document is self._root).write(folder)

    def _module(self, source: Any, place: Place) -> str | None:
        try:
            if (place.file, place.declaration) in self._retuned or variable_names({**source, "graph": None}):
                raise StudioError("a var or a dotted key chooses it")
            module = self._modules.of_source(source, place.file.parent if place.file else Path.cwd())
            if self._variables.get(module) == "":
                raise StudioError("it includes itself")
        except StudioError as error:
            self._keeps_sources = True
            self._warn(f"this source is still loaded when the program runs, as {error}", place)
            return None
        if module not in self._variables:
            self._variables[module] = ""
            graph = self._graph(module, _joined("FOLDER", module.folder, self._root.folder))
            self._variables[module] = self._script.assign(f"{module.name}_module", graph)
        return self._variables[module]

    def _warn(self, message: str, place: Place) -> None:
        self.warnings.append(Problem(message, place, severity="warning"))


def _joined(base: str, target: Path, folder: Path) -> str:
    return base if target == folder else f"{base} / {quoted(relative_path(target, folder))}"
