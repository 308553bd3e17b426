"""The nodes that need no model and reach nothing outside."""

import ast
import re
from dataclasses import replace

from studio.plugins.dify.app import App
from studio.plugins.dify.conditions import case_holds, file_holds, holds, number
from studio.plugins.dify.source import TIMED_OUT, Part, Step, Tree
from studio.plugins.dify.values import Value, block, empty_of, is_identifier, leave, literal, plain, schema_of, typed
from studio.plugins.documents import NOT_TEXTS
from studio.plugins.flow import without_unused_imports
from studio.sdk import StudioError
from studio.sdk.helpers import CALLER, parse_template, unique_name

_FORM_FIELD = re.compile(r"\{\{#\$output\.(\w+)#\}\}")
_INPUT_TYPES = {"checkbox": "boolean", "json_object": "object", "file-list": "array[file]", "any": ""}
_INPUT_TYPES |= {"number": "number", "file": "file"}


def start(app: App, step: Step) -> None:
    variables = step.data.parts("variables")
    if step.kind != "start":
        app.warnings.append(f"the trigger '{step.title}' is now ENTRY; add a trigger on that card, or serve the graph")
        variables = [Part({"variable": n, "required": True, "type": "any"}, step.data.file) for n in app.read_of(step)]
    for each in variables:
        name, kind = each.text("variable"), _INPUT_TYPES.get(each.text("type"), "string")
        is_taken = name == CALLER or (app.is_chat and name in app.inputs)
        own = name if re.fullmatch(r"\w+", name) and not is_taken else app.new_field(name)
        schema: Tree = {"type": "array", "items": "file"} if kind == "array[file]" else schema_of(kind)
        schema = {"type": "file"} if kind == "file" else schema
        if options := each.get("type") == "select" and each.selector("options"):
            schema = {"enum": options}
        if (label := each.text("label")) not in ("", name):
            schema["description"] = label
        if "file" not in kind and (default := each.get("default")) not in (None, ""):
            schema["default"] = each.text("default") if kind == "string" else typed(default, kind)
        elif not each.flag("required"):
            schema["default"] = empty_of(kind) if kind in ("string", "array[file]", "boolean") and not options else None
        app.fields.add(own)
        app.inputs[own] = schema["type"] if list(schema) == ["type"] else schema
        value = Value(own, kind, schema.get("default", "") is None)
        step.outputs[name] = app.computed(step, value) if own in ("error", "iteration") else value  # Nodes set these.


def if_else(app: App, step: Step) -> None:
    step.conditions = {c.text("case_id"): case_holds(app, step, c, c.parts("conditions")) for c in step.cases}
    app.add(step, "switch", {})


def human_input(app: App, step: Step) -> None:
    data, first = step.data, dict[str, str]()
    for each in data.parts("inputs"):
        field = app.output(step, each.text("output_variable_name"), "string", is_only=False)
        selector = (given := each.part("default")).get("type") == "variable" and given.selector("selector")
        first[field] = app.value(step, selector).or_null if selector else literal(given.text("value"))
        if "file" in each.text("type"):
            block(step, f"a person cannot upload {field} here", "make it an input of the graph")
        elif each.get("type") == "select":
            leave(step, f"{field} takes any text, and its options are not shown; name them in the question")
    if first:
        app.helper(step, "set", {"compute": dict(first)})
    form, field = data.text("form_content"), app.new_field(f"{step.name}_choice")
    titles = {each.text("id"): each.text("title") or each.text("id") for each in data.parts("user_actions")}
    ids = {"no answer": TIMED_OUT}
    for id, title in titles.items():
        ids[unique_name(title, ids)] = id
    hours = data.number("timeout", 36) * (24 if data.get("timeout_unit") == "day" else 1)
    config: Tree = {"prompt": app.text(step, _FORM_FIELD.sub(r"[\1]", form), optional=True), "output": field}
    config |= {"choices": plain([*list(ids)[1:], "no answer"]), "edit": list(first)}
    config |= {"timeout": hours * 3600, "default": "no answer"}
    step.conditions = {id: f"{field} == {literal(choice)}" for choice, id in ids.items()}
    for output, values in (("__action_id", titles), ("__action_value", titles.values())):
        table = literal(dict(zip(ids, ["", *values], strict=True)))
        step.outputs[output] = Value(field, "string", formula=f"{table}[{field}]")
    app.add(step, "barrier", config)


def arguments(app: App, step: Step, variables: list[Part]) -> dict[str, Value]:
    given = {each.text("variable"): app.value(step, each.selector("value_selector")) for each in variables}
    if step.kind != "end" and (files := [name for name, value in given.items() if "file" in value.type]):
        leave(step, f"a file in {', '.join(files)} has name, size and media_type, and no filename, extension or url")
    return given


def code(app: App, step: Step) -> None:
    given = arguments(app, step, step.data.parts("variables"))
    secrets = [app.from_environment(step, each) for each in given.values() if app.is_secret(each)]
    given = {name: app.computed(step, each, name) if each.formula else each for name, each in given.items()}
    declared = step.data.part("outputs")
    kinds = {name: declared.part(name).text("type") for name in declared.table}
    fields = {name: app.output(step, name, kinds[name], nullable=True, is_only=len(kinds) == 1) for name in kinds}
    source = step.data.text("code").replace("\r\n", "\n").strip("\n")
    if (language := step.data.text("code_language") or "python3") != "python3":
        block(step, f"its code is {language.replace('javascript', 'JavaScript')}", "write main in Python")
        comments = "".join(f"# {line}".rstrip() + "\n" for line in source.splitlines())
        source = f"{comments}\n\ndef main(**arguments):\n    raise NotImplementedError"
    try:  # Dify's runner imports json for the code.
        is_lent = not re.search(r"^import .*\bjson\b|__future__", source, re.M)
        source = without_unused_imports("import json\n\n" * is_lent + _without_run(source)).strip("\n")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        source = source.rstrip()  # The node's own check says where.
    read = {name: each.looked_up("state.get") for name, each in given.items()}
    passed = [f"{n}={text}" if is_identifier(n) else f"**{{{literal(n)}: {text}}}" for n, text in read.items()]
    passed = passed if len(passed) < 3 else ["".join(f"\n        {each}," for each in passed) + "\n    "]
    call = f"main({', '.join(passed)})"
    moved = [f"{literal(field)}: result.pop({literal(name)})" for name, field in fields.items() if field != name]
    body = f"result = {call}\n    return {{{', '.join(moved)}, **result}}" if moved else f"return {call}"
    outputs = {fields[n]: schema_of(k) if "[" in k else schema_of(k).get("type", "") for n, k in kinds.items()}
    config = {"code": f"{source}\n\n\ndef run(state):\n    {body}\n", "sandbox": True, "outputs": outputs}
    app.add(step, "function", config | ({"secrets": secrets} if secrets else {}))


def _without_run(source: str) -> str:
    """That name is needed for the node's own function."""
    if not re.search(r"^(def +)?run *[(=]", source, re.M):
        return source
    tree, other = ast.parse(source), unique_name("run_", re.findall(r"\w+", source))
    for each in ast.walk(tree):
        vars(each).update({key: other for key in ("id", "name") if vars(each).get(key) == "run"})
    return ast.unparse(tree)


def template(app: App, step: Step) -> None:
    config = jinja(app, step, step.data.text("template"), step.data.parts("variables"))
    app.add(step, "template", {**config, "output": app.output(step, "output", "string")})


def jinja(app: App, step: Step, text: str, variables: list[Part]) -> Tree:
    """The settings of a template node. Its names become those of the fields, or are set from them at its start."""
    given = arguments(app, step, variables)
    try:
        parsed = parse_template(text, False)
    except StudioError:
        return {"template": text}  # The node's own check says where.
    used = {name: app.computed(step, v, name) if v.formula else v for name, v in given.items() if name in parsed.names}
    direct = {name: v.field for name, v in used.items() if v.is_field and v.certain and is_identifier(v.field)}
    unknown = [name for name in parsed.names if name not in given]
    bound = {name: '""' for name in unknown if name in app.fields and name in parsed.required}
    others = {*used.keys() - direct.keys(), *unknown}
    renamed = parsed.renamed({old: new for old, new in direct.items() if old != new})
    if renamed is None or others & set(direct.values()):
        renamed, direct = text, {old: new for old, new in direct.items() if old == new}
    bound |= {name: _in_jinja(app, step, each) for name, each in used.items() if name not in direct}
    opening = f"{{% set {', '.join(bound)} = {', '.join(bound.values())} %}}" if bound else ""
    may_lack = unknown or not all(v.certain for v in used.values()) or re.search(r"\{[{%][^}]*[.\[|]", text)
    return {"template": opening + renamed} | ({"lenient": True} if may_lack else {})


def _in_jinja(app: App, step: Step, value: Value) -> str:
    if value.formula or not is_identifier(value.field):
        value = app.computed(step, value)
    text = value.field
    for key in value.path:
        owner = text if value.certain else f"({text} or {{}})"
        text = f"{owner}[{literal(key)}]" if hasattr(dict, key) or not is_identifier(key) else f"{owner}.{key}"
    return text if value.certain else f"{text} | default(none)"


def answer_text(app: App, step: Step, field: str) -> tuple[str, Tree]:
    """The type and settings of a node that writes the answer."""
    pieces = app.pieces(step, step.data.text("answer"))
    if all(isinstance(each, str) or (each.is_text and not each.formula) for each in pieces):
        return "set", {"values": {field: app.joined(step, pieces, optional=True)}}
    text = ""
    for each in pieces:
        if isinstance(each, str):
            text += re.sub(r"\{(?=[{%#]|\Z)", '{{ "{" }}', each)
            continue
        each = each.at("name") if each.type == "file" else each
        names = " | map(attribute='name') | list" * (each.type == "array[file]")
        shown = _in_jinja(app, step, each).removesuffix(" | default(none)")
        text += f"{{{{ {shown}{names}{'' if each.is_text and each.certain else ' | markdown'} }}}}"
    return "template", {"template": text + "\n" * text.endswith("\n"), "output": field}  # Jinja drops the last break.


def aggregator(app: App, step: Step) -> None:
    grouping = step.data.part("advanced_settings")
    groups = grouping.parts("groups") if grouping.flag("group_enabled") else [step.data]
    first_of = {}
    for group in groups:
        selectors = [group.with_(variables=each).selector("variables") for each in group.items("variables")]
        values = [app.value(step, each) for each in selectors]
        kinds, name = {each.type for each in values}, group.text("group_name")
        field = app.output(step, name or "output", "")
        first_of[field] = [each.expression for each in values]
        writers = [app.steps[each[0]] for each in selectors if len(each) == 2 and each[0] in app.steps]
        writers = [each for each in writers if each.parent is step.parent]
        certain = any(each.certain for each in values) or all(
            any(source.certain_of(each) or (each is source and handle == "source") for each in writers)
            for source, handle, _ in step.incoming
        )
        kind = kinds.pop() if len(kinds) == 1 else ""
        value = Value(field, kind, any(each.nullable for each in values), certain=certain)
        step.outputs[f"{name}.output" if name else "output"] = value
        if name:
            step.outputs[name] = replace(value, formula=f'{{"output": {field}}}', type="object")
    app.add(step, "set", {"first_of": first_of})


def assigner(app: App, step: Step) -> None:
    data, changed = step.data, dict[str, str]()
    old = {"variable_selector": data.get("assigned_variable_selector"), "value": data.get("input_variable_selector")}
    old |= {"operation": data.get("write_mode"), "input_type": "variable"}
    config: Tree = {"values": {}, "compute": {}, "append": {}}
    for item in data.parts("items") if "items" in data.table else [data.with_(**old)]:
        target, operation = app.value(step, item.selector("variable_selector")), item.text("operation")
        field, given = target.field, Value()
        now, constant = changed.get(field, field), empty_of(target.type)
        if operation in ("clear", "remove-first", "remove-last"):
            new = literal(constant)
        elif item.get("input_type") == "variable":
            given = app.value(step, item.selector("value"))
            new = changed.get(given.field, given.expression) if given.is_field else given.expression
        else:
            kind = target.type.removeprefix("array[").rstrip("]") if operation == "append" else target.type
            new = literal(constant := typed(item.get("value"), kind))
        results = {
            **dict.fromkeys(("over-write", "set", "clear"), new),
            **{f"{sign}=": f"{now} {sign} {new}" for sign in "+-*/"},
            **{"append": f"[*{now}, {new}]", "extend": f"[*{now}, *{new}]"},
            **{"remove-first": f"{now}[1:]", "remove-last": f"{now}[:-1]"},
        }
        if operation not in results:
            item.fail(f"'{step.title}' has the unknown operation '{operation}'", "operation")
        result, skips = results[operation], given.nullable and "items" in data.table
        result = f"{now} if {new} is None else {result}" if skips else result
        for entries in config.values():
            entries.pop(field, None)
        if operation == "append" and field not in changed and not skips:
            config["append"][field] = new
        elif result == new and not given.field and "{" not in new:
            config["values"][field] = plain(constant)
        else:
            config["compute"][field] = result
        changed[field] = result if result == new or result.startswith("[") else f"({result})"
    step.assigned = dict.fromkeys(changed)
    app.add(step, "set", {key: entries for key, entries in config.items() if entries})


def list_operator(app: App, step: Step) -> None:
    data, given = step.data, app.value(step, step.data.selector("variable"))
    kind = (given.type or data.text("var_type")).removeprefix("array[").rstrip("]")
    if kind == "object":
        leave(step, "Dify refuses a list of objects here, so check what this node gives")
    items = whole = f"({given.expression} or [])" if given.nullable else given.expression
    name = unique_name("each", app.fields)
    if (filtering := data.enabled("filter_by")) and (conditions := filtering.parts("conditions")):
        tests = [
            file_holds(app, step, name, each) if kind == "file" else holds(app, step, Value(name, kind), each)
            for each in conditions
        ]
        items = f"[{name} for {name} in {items} if {' and '.join(tests)}]"
    if extracting := data.enabled("extract_by"):
        serial = number(app, step, extracting.get("serial"))
        items = f"([{items}[{int(serial) - 1 if serial.isdigit() else f'int({serial}) - 1'}]] if {whole} else [])"
    if order := data.enabled("order_by"):
        key = f", key=lambda {name}: {Value(name, kind).at(order.text('key')).expression}" if kind == "file" else ""
        items = f"sorted({items}{key}{', reverse=True' * (order.text('value') == 'desc')})"
    if limit := data.enabled("limit"):
        items += f"[:{int(limit.number('size'))}]"
    compute = {}
    for output, formula in (("first_record", f"next({items}, None)"), ("last_record", f"next({items}[-1:], None)")):
        if app.is_read(step, output):
            compute[app.output(step, output, kind, nullable=True)] = formula
    if app.is_read(step, "result") or not compute:
        compute = {app.output(step, "result", f"array[{kind}]"): items, **compute}
    app.add(step, "set", {"compute": compute})


def document_extractor(app: App, step: Step) -> None:
    given = app.value(step, step.data.selector("variable_selector"))
    is_list = given.type == "array[file]" or (not given.type and step.data.flag("is_array_file"))
    output = app.output(step, "text", "array[string]" if is_list else "" if given.nullable else "string")
    if given.nullable:  # For no file, Dify gives an empty list.
        given = replace(given, formula=f"({given.expression} or [])")
    uploads = {each.text("variable"): each for each in app.root.members[0].data.parts("variables")}
    upload = uploads.get(given.field, step.data)
    suffixes = {f".{each.lower().lstrip('.')}" for each in upload.selector("allowed_file_extensions")}
    is_text = upload.selector("allowed_file_types") == ["custom"] and suffixes.isdisjoint(NOT_TEXTS)
    if not is_text and (users := ", ".join(f"'{each.title}'" for each in app.users_of_text(step))):
        leave(step, f"a PDF, an office file or a mail is laid out otherwise than in Dify; with those, check {users}")
    app.add(step, "read_file", {"file": app.joined(step, [given]), "output": output, "plain": True})


def unknown(app: App, step: Step) -> None:
    """Its settings stay in the original, since any of them may be a secret."""
    read = app.read_of(step)
    values = {app.output(step, name, "", nullable=True, is_only=len(read) == 1): None for name in read}
    where = f"line {step.data.line} of {step.data.file.name}"
    way_on = "put another node in its place, or set its fields here, and all its edges are taken"
    block(step, f"Dify's node type '{step.kind}' ({where}) has no counterpart here", way_on)
    app.add(step, "set", {"values": values})
