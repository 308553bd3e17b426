"""Runs its body once for each item of a list."""

import ast
import functools
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from studio import sdk
from studio.sdk.helpers import kind_of, parse_expression


class MapConfig(sdk.ContainerConfig):
    over: str = Field(
        "",
        title="For each item of",
        description="The list: a field's name, or an expression.",
        json_schema_extra={"x-editor": "expression"},
    )
    item_name: str = Field(
        "item", alias="as", title="Name of the item", min_length=1, description="The attribute that holds the item."
    )
    max_parallel: int = Field(8, ge=1, title="Most at once", description="The most items at work at once.")
    index: str = sdk.folded("", title="Name of its position", description="An attribute that counts items from 0.")
    flatten: bool = sdk.folded(False, description="Where each item gives a list, join those into one.")
    failed_items: Annotated[Literal["fail", "null", "skip"], sdk.ANY_CASE] = sdk.folded(
        "fail", title="If an item fails", description="Fail; take null as its result; or leave it out of the lists."
    )


class Map(sdk.Container):
    type_name = "map"
    label = "For each"
    summary = "Runs its body for each item of a list, in parallel, and gathers the results in order."
    icon = "call-split"
    Config = MapConfig
    config: MapConfig

    async def execute_body(self, state: sdk.State, body: sdk.Body) -> sdk.ContainerResult:
        items = self._items(state)
        if not items:
            return sdk.ContainerResult(state, [sdk.Delta.put(key, []) for key in self._expected_keys(state)])
        config = self.config
        contexts = (
            {config.item_name: item, **({config.index: n} if config.index else {})} for n, item in enumerate(items)
        )
        results = await body.run_each(state, contexts, config.max_parallel, catch=config.failed_items != "fail")
        results = [each for each in results if not (each.failed and config.failed_items == "skip")]
        columns: dict[str, list[sdk.Json]] = {}
        for index, result in enumerate(results):
            for key, value in result.written.items() if result.returned or result.ended else ():
                if key not in columns:
                    columns[key] = [None] * len(results)
                columns[key][index] = value
        if not columns:
            columns = {key: [None] * len(results) for key in self._expected_keys(state) if key not in state}
        for key, column in columns.items() if config.flatten else ():
            if (given := [each for each in column if each is not None]) and all(isinstance(x, list) for x in given):
                columns[key] = [item for each in given for item in each]
        return sdk.ContainerResult(state, [sdk.Delta.put(key, column) for key, column in columns.items()])

    def _items(self, state: sdk.State) -> list[sdk.Json]:
        over = self.config.over.strip()
        items = state[over] if over in state else parse_expression(over).evaluate(state)
        if not isinstance(items, list | tuple):
            raise sdk.StudioError(f"'over' must give a list, but '{over}' gave {kind_of(items)}")
        return list(items)

    def _expected_keys(self, state: sdk.State) -> list[str]:
        """What the body would have written, so that the nodes after an empty map find empty lists."""
        body = self.planned.body
        assert body is not None
        inside = [node for node in self.planned.walk() if node.kind and node.settings is not None]
        written = [key for node in inside if node.kind for key in node.kind.writes(node) or ()]
        keys: list[str] = []
        for edge in body.edges:
            if edge.target == sdk.EXIT:
                keys += written if edge.keys is None else [k for k in edge.keys if k in written or k not in state]
        return list(dict.fromkeys(keys))

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterable[sdk.Problem]:
        over = node.settings.over.strip()
        if not over:
            yield node.problem("say which list to run over", "over")
        elif not over.replace("-", "_").isidentifier():
            try:
                parse_expression(over)
            except sdk.StudioError as error:
                yield node.problem(str(error), "over")

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        over = node.settings.over.strip()
        return [over] if over.isidentifier() else []

    @classmethod
    def context_names(cls, settings: Any) -> Sequence[str]:
        return tuple(filter(None, (settings.item_name, settings.index))) if settings else ("item",)

    @classmethod
    def shared_out(cls, node: sdk.PlannedNode, state: sdk.State) -> Iterable[tuple[str, ...]]:
        over = node.settings.over.strip()
        paths = [(over,)] if over in state else _sources_of(over)
        # What the body wrote under the list's name is this item's own.
        return [path for path in paths if state.is_older(path[0], node.settings.item_name)]

    @classmethod
    def runs_in_parallel(cls, node: sdk.PlannedNode) -> bool:
        return bool(node.settings.max_parallel > 1)

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        yield sdk.Badge("call-split", f"for each of {node.settings.over}")

    @classmethod
    def initial_config(cls, name: str) -> dict[str, sdk.Json]:
        return {"over": "items"}


@functools.lru_cache(maxsize=256)
def _sources_of(over: str) -> list[tuple[str, ...]]:
    try:
        return _sources(ast.parse(f"(\n{over}\n)", mode="eval").body)
    except SyntaxError:  # A field's name may be no expression.
        return []


def _sources(node: ast.expr) -> list[tuple[str, ...]]:
    """The values that an expression takes its items from. Those that only count or choose items are not among them."""
    match node:
        case ast.Name(name) | ast.Call(ast.Name("get"), [ast.Constant(str(name)), *_]):
            return [(name,)]
        case (
            ast.Attribute(owner, key)
            | ast.Subscript(owner, ast.Constant(str(key)))
            | ast.Call(ast.Attribute(owner, "get"), [ast.Constant(str(key)), *_])
        ):
            return [(*path, key) for path in _sources(owner)]
        case ast.Call(ast.Name("range" | "len")):
            return []
        case ast.Subscript(owner, ast.Slice()) | ast.Call(ast.Attribute(owner)):
            parts = [owner]
        case ast.Call(_, parts) | ast.BoolOp(_, parts):
            pass
        case ast.BinOp(first, _, second) | ast.IfExp(_, first, second):
            parts = [first, second]
        case ast.ListComp(_, loops) | ast.GeneratorExp(_, loops):
            parts = [loop.iter for loop in loops]
        case _:
            return []
    return [path for part in parts for path in _sources(part)]
