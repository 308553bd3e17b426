"""Calls the user's Python function."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from studio import sdk
from studio.plugins.flow.inline_code import InlineCode
from studio.plugins.flow.sandbox import run_in_sandbox, sandbox_problem
from studio.sdk.helpers import Code, as_schema, call_function, in_thread, read_text, schema_fault, schema_problem

_TYPES: dict[str, list[type]] = {
    "string": [str],
    "number": [int, float],
    "integer": [int],
    "boolean": [bool],
    "array": [list],
    "object": [dict],
}
_WITH_EFFECTS, _WITHOUT_EFFECTS = sdk.NodeMetadata(side_effects=True), sdk.NodeMetadata(side_effects=False)


class FunctionConfig(sdk.NodeConfig):
    call: sdk.CodeText = Field(
        "", title="Function", description="file.py:name beside the graph, or module:name. It takes the state."
    )
    code: sdk.SourceText = Field("", description="Or Python, written here, that defines run(state) and returns a dict.")
    sandbox: bool = Field(
        False,
        title="Run in the sandbox",
        description="The code then has no files, network or variables, has limits, and needs no trust.",
    )
    secrets: list[str] = sdk.folded(
        [],
        description="Variables of the environment or .env that sandboxed code gets in its state. It then needs trust.",
    )
    outputs: dict[str, dict[str, Any] | str] | list[str] = sdk.folded(
        {},
        description="If given, it must return exactly these fields, each of its type or null.",
        json_schema_extra={"x-editor": "outputs", "x-empty": "Whatever it returns"},
    )
    side_effects: bool = Field(
        False,
        title="Has side effects",
        description="A trial then never calls it, and a call is repeated only with your consent.",
    )
    stand_in: dict[str, Any] | None = Field(
        None,
        title="Stand-in",
        description="Written in place of calling it: by a dry run, and by any trial if it has side effects.",
        json_schema_extra={"x-unset": "None", "x-empty": "No fields: a dry run skips it"},
    )
    forward: SkipJsonSchema[Callable[..., Any] | None] = None
    """The function itself, in a graph built in Python."""


class CustomNode(sdk.Node):
    type_name = "function"
    label = "Python function"
    summary = "Calls a Python function with the state, and writes the dict that it returns."
    icon = "language-python"
    colour = "green"
    Config = FunctionConfig
    config: FunctionConfig
    _function: Callable[..., Any] | None = None
    _digest: str | None = None

    @property
    def streams(self) -> bool:
        return self.config.sandbox or type(self).execute_stream is not CustomNode.execute_stream

    async def execute_stream(self, state: sdk.State, sink: sdk.Sink, span_id: str) -> sdk.Continue:
        if not self.config.sandbox:
            return sdk.Continue(await self.execute(state))
        printed: list[str] = []
        secrets = {name: sink.host.secret(name, self.planned.folder_of("secrets")) for name in self.config.secrets}
        given = {**state, **secrets}
        try:
            result = await in_thread(lambda: run_in_sandbox(self.config.code, given, printed.append))
        finally:
            for text in printed:
                sink.note("log", level="info", message=text.rstrip())
        return sdk.Continue(self._output(result))

    async def execute(self, state: sdk.State) -> sdk.NodeOutput:
        if self.config.code:
            with InlineCode(self.planned).pointing_at_lines():
                result = await call_function(await self._load(), state)
        else:
            result = await call_function(self.config.forward or await self._load(), state)
        return self._output(result)

    def _output(self, result: object) -> sdk.NodeOutput:
        if self.config.outputs and not isinstance(result, sdk.NodeOutput):
            _check_outputs(_schemas(self.config), result if isinstance(result, Mapping) else {})
        if isinstance(result, (dict, Mapping)):
            return sdk.NodeOutput(result)
        if isinstance(result, sdk.NodeOutput):
            return result
        if result is None:
            return sdk.NodeOutput()
        raise sdk.StudioError(f"the function must return a dict or a NodeOutput, but returned {type(result).__name__}")

    async def _load(self) -> Callable[..., Any]:
        if self._function is None:
            code = _code(self.planned)
            self._function = await code.load()
            self._digest = code.digest()
        return self._function

    def metadata_hint(self) -> sdk.NodeMetadata:
        return _WITH_EFFECTS if self.config.side_effects else _WITHOUT_EFFECTS

    def dry_run_output(self) -> sdk.NodeOutput | None:
        return None if self.config.stand_in is None else sdk.NodeOutput(self.config.stand_in)

    async def fingerprint(self, sink: sdk.Sink) -> sdk.Json:
        if not (self.config.forward or self.config.sandbox):
            await self._load()
        return self._digest

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterable[sdk.Problem]:
        for key, schema in _schemas(node.settings).items():
            if fault := not _is_plain(schema) and schema_problem(schema):
                yield node.problem(f"the JSON Schema of '{key}' is not valid: {fault}", "outputs")
        if node.settings.sandbox and (node.settings.forward or node.settings.call):
            yield node.problem("the sandbox runs only code that is written in the node", "sandbox")
            return
        if node.settings.secrets and not node.settings.sandbox:
            yield node.problem("outside the sandbox, code reads a secret with studio.secret(NAME)", "secrets")
        if node.settings.forward:
            return
        if node.settings.call and node.settings.code:
            yield node.problem("give either call or code, not both", "code")
        elif not (node.settings.call or node.settings.code):
            yield node.problem("say which function to call, as file.py:name or module:name, or write its code", "call")
        elif message := _code(node).problem():
            yield node.problem(message, "code" if node.settings.code else "call")
        elif node.settings.sandbox and (message := sandbox_problem(node.settings.code)):
            yield node.problem(message, "code")

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str] | None:
        return list(node.settings.outputs) or None

    @classmethod
    def guessed_fields(cls, node: sdk.PlannedNode) -> tuple[Collection[str], Collection[str] | None]:
        if not (definition := _definition(node)):
            return (), None
        parts = list(ast.walk(definition))
        returned = [part.value for part in parts if isinstance(part, ast.Return) and part.value]
        keys = [key for each in returned for key in (each.keys if isinstance(each, ast.Dict) else [None])]
        texts = (part for part in parts if isinstance(part, ast.Constant) and part not in keys)
        written = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
        return {str(each.value) for each in texts}, written if len(written) == len(keys) else None

    @classmethod
    def initial_config(cls, name: str) -> dict[str, sdk.Json]:
        return {"stand_in": {}}

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        text = node.settings.call or "".join(node.settings.code.strip().splitlines()[-1:])
        if node.settings.sandbox:
            return [sdk.Badge("shield-check-outline", "in the sandbox")]
        return [sdk.Badge("code-braces", text)] if text else []

    @classmethod
    def needs(cls, node: sdk.PlannedNode) -> Iterable[sdk.Need]:
        if node.settings.sandbox:
            yield from (sdk.Need("variable", name) for name in node.settings.secrets)
            return
        code = _code(node)
        if isinstance(code, InlineCode):
            yield from code.needs()
        elif node.settings.call and not node.settings.forward and not code.problem():
            yield sdk.Need("code", node.settings.call, code.file)


def _schemas(config: FunctionConfig) -> dict[str, sdk.Json]:
    given = config.outputs if isinstance(config.outputs, dict) else dict.fromkeys(config.outputs, "")
    return {key: as_schema(each) for key, each in given.items()}


def _is_plain(schema: sdk.Json) -> bool:
    """Such a one is checked here, which spares most runs the import of the validator."""
    is_known = isinstance(schema, dict) and schema.keys() <= {"type", "items", "description"}
    return (
        is_known
        and str(schema.get("type", "string")) in _TYPES
        and ("items" not in schema or _is_plain(schema["items"]))
    )


def _check_outputs(schemas: Mapping[str, sdk.Json], result: Mapping[str, Any]) -> None:
    if result.keys() != schemas.keys():
        given = ", ".join(map(str, result)) or "none"
        raise sdk.StudioError(f"the function must return its outputs, {', '.join(schemas)}, but returned {given}")
    for key, value in result.items():
        value = [each for each in value if each is not None] if isinstance(value, list | tuple) else value
        if fault := value is not None and not _fits(schemas[key], value) and schema_fault(key, schemas[key], value):
            raise sdk.StudioError(f"the output {fault}")


def _fits(schema: sdk.Json, value: object) -> bool:
    if not _is_plain(schema) or type(value) not in _TYPES.get(schema.get("type"), ()):
        return False
    return not (isinstance(value, list) and "items" in schema) or all(_fits(schema["items"], each) for each in value)


def _definition(node: sdk.PlannedNode) -> ast.AST | None:
    config: FunctionConfig = node.settings
    try:
        if config.forward:
            source, name = textwrap.dedent(inspect.getsource(config.forward)), getattr(config.forward, "__name__", "")
        elif config.code:
            source, name = config.code, "run"
        else:
            file = Code(config.call, node.folder_of("call")).file
            source, name = read_text(file) if file else "", config.call.rpartition(":")[2].strip()
        return next((part for part in ast.parse(source).body if getattr(part, "name", None) == name), None)
    except (OSError, TypeError, SyntaxError, sdk.StudioError):
        return None


def _code(node: sdk.PlannedNode) -> Code | InlineCode:
    return InlineCode(node) if node.settings.code else Code(node.settings.call, node.folder_of("call"))
