"""Puts the graph together: the steps in their order, containers, answers and results."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations, takewhile

from studio.plugins.dify import data_nodes, model_nodes, outside_nodes
from studio.plugins.dify.app import MESSAGE, App
from studio.plugins.dify.canvas import canvas
from studio.plugins.dify.conditions import case_holds
from studio.plugins.dify.plain_apps import as_workflow
from studio.plugins.dify.source import NEXT, Part, Step, Tree, leading_to, read_graph
from studio.plugins.dify.values import Value, block, is_identifier, leave, literal, typed, without_secrets
from studio.plugins.dify.wiring import Target, Wiring
from studio.sdk.helpers import as_name, escape, map_strings

_MODES = {"workflow": False, "advanced-chat": True, "completion": False, "chat": True, "agent-chat": True}
"""Whether each is a chat."""
_FEATURES = {
    "annotation_reply": "annotated replies",
    "speech_to_text": "speech to text",
    "text_to_speech": "text to speech",
    "suggested_questions_after_answer": "suggested follow-up questions",
}
_FAILED_ITEMS = {"continue-on-error": "null", "remove-abnormal-output": "skip"}


def converted(top: Part) -> tuple[Tree, list[str]]:
    """The graph, and the warnings that belong to no node."""
    about, warnings = top.part("app"), list[str]()
    if (mode := about.text("mode")) not in _MODES:
        about.fail(f"Dify's mode '{mode}' cannot be imported; these can: {', '.join(_MODES)}", "mode")
    key = "workflow" if mode in ("workflow", "advanced-chat") else "model_config"
    if not top.part(key).table:
        top.fail(f"this Dify app has no '{key}'")
    workflow = top.part(key) if key == "workflow" else as_workflow(top.part(key), _MODES[mode])
    root = read_graph(workflow.part("graph"), warnings)
    app = App(workflow, root, _MODES[mode], warnings)
    data_nodes.start(app, root.members[0])
    app.declare_variables(workflow)
    for step in root.walk():
        step.name = "" if step is step.parent.members[0] else app.new_name(step.title)  # type: ignore[union-attr]
    for first in root.members[1:2] if workflow.part("features").enabled("sensitive_word_avoidance") else ():
        block(first, "the app's content moderation is left out", "add a check of your own if it needs one")
    body = _chat(app) if app.is_chat else _workflow(app)
    drawn = canvas(root, workflow.part("graph"))
    _note_features(workflow.part("features"), drawn, warnings)
    graph = {
        "name": as_name(about.text("name") or top.file.stem),
        "description": about.text("description"),
        **{"inputs": app.inputs, "keep": list(app.kept), "vars": app.vars, "resources": app.resources},
        **body,
        **drawn,
    }
    return {key: value for key, value in graph.items() if value}, list(dict.fromkeys(warnings))


def _note_features(features: Part, drawn: Tree, warnings: list[str]) -> None:
    if used := [title for key, title in _FEATURES.items() if features.enabled(key)]:
        warnings.append(f"these features of Dify's app are left out: {', '.join(used)}")
    questions = [f"- {each}" for each in features.selector("suggested_questions") if each]
    if text := "\n".join([features.text("opening_statement"), *questions]).strip():
        points = [*drawn["layout"].values(), *(note["at"] for note in drawn["notes"].values())] or [[0, 0]]
        at = [min(x for x, _ in points), min(y for _, y in points) - 200]
        drawn["notes"]["#0"] = {"text": f"Dify opened the chat with:\n\n{text}", "at": at, "size": [480, 160]}
        warnings.append("the opening statement is not said; it is a note on the canvas")


def _convert(app: App, owner: Step) -> None:
    for step in owner.members[1:]:
        is_in_place = {"end": "root", "loop-end": "loop"}.get(step.kind, owner.kind) == owner.kind
        _KINDS.get(step.kind * is_in_place, data_nodes.unknown)(app, step)
        _handle_errors(app, step)
        if not step.chain:
            continue
        node = step.chain[-1]
        for each in step.chain:
            each["config"] = map_strings(each["config"], partial(without_secrets, step))
            each["config"] |= {"attributes": step.attributes} if step.attributes else {}
        labels = {"title": step.title * (step.title != step.name), "description": step.data.text("desc").strip()}
        step.chain[-1] = {"name": node["name"], **{key: text for key, text in labels.items() if text}, **node}
        node["config"] |= {"not_imported": step.leftovers} if step.leftovers else {}
        owner.assigned |= step.assigned
    if owner is app.root and app.kept:
        node = {"name": app.new_name("conversation"), "description": "Its variables, and their first values."}
        owner.members[0].chain.append({**node, "type": "set", "config": {"compute": app.kept}})


def _handle_errors(app: App, step: Step) -> None:
    if (retry := step.data.part("retry_config")).flag("retry_enabled") and step.chain:
        waits = {"retries": int(retry.number("max_retries")), "retry_wait": retry.number("retry_interval") / 1000}
        step.chain[-1]["config"] |= {key: value for key, value in waits.items() if value > 0}
    strategy = step.data.get("error_strategy")
    message = Value("error", "string")
    if strategy == "default-value" and step.chain:
        values: Tree = {}
        for each in step.data.parts("default_value"):
            if (output := step.outputs.get(each.text("key"))) and not output.formula:
                value = map_strings(typed(each.get("value"), each.text("type") or output.type), escape)
                values[output.field] = values.get(output.field, {}) | {output.path[0]: value} if output.path else value
        step.outputs |= {name: replace(v, certain=False) for name, v in step.outputs.items() if v.field not in values}
        if app.is_read(step, "error_message", "error_type"):
            message = Value(app.new_field(f"{step.name}_error"), "string")
            values[message.field] = "{error}"
        step.fallback = {"name": app.new_name(f"{step.name}_default"), "type": "set", "config": {"values": values}}
    if strategy:
        step.outputs |= {"error_message": message, "error_type": replace(message, formula='"Error"')}


def _reducers(owner: Step, written: dict[str, list[Step]]) -> Tree:
    """Of two branches that write one variable, Dify keeps the later."""
    for step in owner.members:
        for field in step.assigned:
            written.setdefault(field, []).append(step)
    pairs = ((field, *pair) for field, steps in written.items() for pair in combinations(steps, 2))
    rivalled = {field: "replace" for field, a, b in pairs if not (a.excludes(b) or a.follows(b) or b.follows(a))}
    return {"reducers": rivalled} if rivalled else {}


def _gathered(owner: Step, start: str, ports: dict[Step, Target], name: str, config: Tree, end: Target) -> Tree:
    """A body with a last node, which every way through it leads to."""
    body = Wiring(owner, start, ports, Target(name)).body()
    body["nodes"].append({"name": name, "type": "set", "config": config})
    body["edges"].append({"from": name, "to": end.name, "keys": list(end.keys or ())})
    return body


def _workflow(app: App) -> Tree:
    ends = [step for step in app.root.members if step.kind == "end"]
    claims: dict[str, set[tuple[str, ...]]] = {}
    for each in (output for end in ends for output in end.data.parts("outputs")):
        claims.setdefault(each.text("variable"), set()).add(tuple(each.selector("value_selector")))
    for name, ((*selector,), *others) in claims.items():
        writer = app.steps.get(selector[0]) if len(selector) == 2 else None
        if writer and writer.parent is app.root and not others and is_identifier(name) and name not in app.fields:
            app.wished.setdefault((selector[0], selector[1]), app.new_field(name))
    _convert(app, app.root)
    keys = {end: tuple(dict.fromkeys(each.text("variable") for each in end.data.parts("outputs"))) for end in ends}
    ports = {end: Target("EXIT", names) for end, names in keys.items()}
    always_ends = app.root.members[0] in leading_to(ends)
    body = Wiring(app.root, "ENTRY", ports, Target("EXIT", ()), closes=not always_ends).body()
    return body | _reducers(app.root, {name: [end for end in ends if name in keys[end]] for name in claims})


def _end(app: App, step: Step) -> None:
    """It needs no node if the fields already have the names of the result."""
    outputs = data_nodes.arguments(app, step, step.data.parts("outputs"))
    compute = {name: value.or_null for name, value in outputs.items() if value.or_null != name}
    if compute or step.attributes or not _can_be_an_edge(step):
        app.add(step, "set", {"compute": compute})


def _can_be_an_edge(step: Step) -> bool:
    (source, _, _), *others = step.incoming
    is_alone = len(source.outgoing) == 1 and source.handles == [NEXT] and not (others or step.outgoing)
    return is_alone and not step.leftovers and all(step.gates & each.bit for each in step.sources)


def _chat(app: App) -> Tree:
    """Answers write `message` themselves if a turn has exactly one. Otherwise a last node joins them."""
    root = app.root
    answers = [step for step in root.walk() if step.kind == "answer"]
    asking = [*app.readers.get(("sys", "query"), ()), *(each for each in root.walk() if each.data.get("memory"))]
    is_single = (
        all(each.parent is root for each in answers)
        and root.members[0] in leading_to(answers)
        and all(first.excludes(second) for first, second in combinations(answers, 2))
        and not any((step.within(root) or step).follows(answer) for step in asking for answer in answers)
    )
    for answer in answers if is_single else ():
        app.wished[answer.id, "answer"], source = MESSAGE, answer.incoming[0].source
        is_whole = answer.data.text("answer") == f"{{{{#{source.id}.text#}}}}" and source.kind in ("llm", "agent")
        if is_whole and _can_be_an_edge(answer) and not source.data.get("structured_output"):
            app.wished[source.id, "text"] = MESSAGE  # So that it streams.
    _convert(app, root)
    end, ends = Target("EXIT", (MESSAGE, *app.kept)), [each for each in root.members if each.kind == "end"]
    if is_single:
        last = dict.fromkeys([*ends, *(each for each in answers if not each.outgoing)], end)
        return Wiring(root, "ENTRY", last, end).body() | _reducers(root, {})
    speaking = [each for each in root.members if each.kind == "answer" or each.members]
    parts = [(each.kind, each.outputs["answer"].field) for each in speaking if "answer" in each.outputs]
    config: Tree = {"values": {MESSAGE: "".join(f"{{{field}?}}" for _, field in parts)}}
    if any(kind != "answer" for kind, _ in parts):
        shapes = {"answer": 'get({}, "")', "loop": '"".join(get({}, []))'}
        for_items = '"".join("".join(each or []) for each in get({}, []))'
        config = {"compute": {MESSAGE: " + ".join(shapes.get(kind, for_items).format(literal(f)) for kind, f in parts)}}
    reply = app.new_name("reply")
    return _gathered(root, "ENTRY", dict.fromkeys(ends, Target(reply)), reply, config, end) | _reducers(root, {})


def _answer(app: App, step: Step) -> None:
    owner = step.parent
    assert owner is not None
    if app.wished.get((step.incoming[0].source.id, "text")) == MESSAGE and app.is_chat:
        return
    field = app.wished.get((step.id, "answer")) or app.new_field(step.name)
    kind, config = data_nodes.answer_text(app, step, field)
    step.outputs["answer"] = Value(field, "string")
    if owner is app.root:
        app.add(step, kind, config)
    elif owner.parent is app.root:
        app.helper(step, kind, config)
        if "answer" not in owner.outputs:
            owner.outputs["answer"] = Value(app.new_field(f"{owner.name}_answers"), "array[string]")
        app.add(step, "set", {"append": {owner.outputs["answer"].field: field}})
    else:
        block(step, "an answer this deep in containers does not reach the reply", "add its field there")
        app.add(step, kind, config)


def _iteration(app: App, step: Step) -> None:
    data, over = step.data, app.value(step, step.data.selector("iterator_selector"))
    kind = over.type.removeprefix("array[").rstrip("]") if "[" in over.type else ""
    config: Tree = {"over": over.expression + " or []" * over.nullable}
    config["as"] = app.output(step, "item", kind, nullable=not kind)
    config |= {"index": app.output(step, "index", "number")} if app.is_read(step, "index") else {}
    config["max_parallel"] = max(int(data.number("parallel_nums", 10)), 1) if data.flag("is_parallel") else 1
    config |= {"failed_items": mode} if (mode := _FAILED_ITEMS.get(data.text("error_handle_mode"))) else {}
    selector, last = data.selector("output_selector"), step.last_members
    has_one_end = len(last) == 1 and not last[0].branches
    if len(selector) == 2 and selector[0] == last[0].id and has_one_end and (step.id, "output") in app.wished:
        app.wished[selector[0], selector[1]] = app.wished.pop((step.id, "output"))
    _convert(app, step)
    result = app.value(last[0], selector) if selector else Value(formula="None")
    if fields := ", ".join(step.assigned):
        leave(step, f"what an item assigns to {fields} stays with that item, as in today's Dify; a loop would keep it")
        step.assigned = {}
    is_list = "[" in result.type or not result.type
    config |= {"flatten": True} if is_list and data.flag("flatten_output", True) else {}
    kind = result.type if "flatten" in config else f"array[{result.type}]"
    is_inside = bool(selector) and selector[0] in {each.id for each in step.members}
    said = [step.outputs["answer"].field] if "answer" in step.outputs else []
    if has_one_end and is_inside and result.is_field and result.certain and not said:
        step.outputs["output"] = Value(result.field, kind or "array[]")
        body = Wiring(step, "ENTRY", {}, Target("EXIT", (result.field,))).body()
    else:
        field, gather = app.output(step, "output", kind or "array[]"), app.new_name(f"{step.name}_result")
        compute = {field: replace(result, certain=result.certain and has_one_end).or_null}
        compute |= {each: f"get({literal(each)}, [])" for each in said}
        settings = {"compute": compute} | ({"attributes": last[0].attributes} if last[0].attributes else {})
        body = _gathered(step, "ENTRY", {}, gather, settings, Target("EXIT", (field, *said)))
    app.add(step, "map", config | body)


def _loop(app: App, step: Step) -> None:
    data, first = step.data, dict[str, str]()
    for each in data.parts("loop_variables"):
        kind, given = each.text("var_type"), Value()
        if each.get("value_type") == "variable":
            given = app.value(step, each.selector("value"))
        field = app.output(step, each.text("label"), kind, nullable=given.nullable, is_only=False)
        first[field] = given.expression if given.field or given.formula else literal(typed(each.get("value"), kind))
    step.outputs["index"] = step.outputs.get("index") or Value("iteration", "number", formula="(iteration - 1)")
    step.outputs["loop_round"] = Value("iteration", "number", certain=False)
    _convert(app, step)
    if said := step.outputs.get("answer"):
        first.setdefault(said.field, "[]")
    keys = (*dict.fromkeys([*first, *step.assigned]), *["iteration"] * app.is_read(step, "loop_round"))
    # Only these come back, so that no pass reads what a member wrote in the one before.
    ports = {each: Target("TERMINATE", keys) for each in step.members if each.kind == "loop-end"}
    inside, tests = {each.id for each in step.walk()}, data.parts("break_conditions")
    early = list(takewhile(lambda test: inside.isdisjoint(test.selector("variable_selector")[:1]), tests))
    until = case_holds(app, step, data, tests)
    if early == tests:
        body = Wiring(step, "CONTROLLER", ports, Target("CONTROLLER", keys)).body()
    else:
        first[done := app.new_field(f"{step.name}_done")], name = "False", app.new_name(f"{step.name}_test")
        end = Target("CONTROLLER", (*keys, done))
        body = _gathered(step, "CONTROLLER", ports, name, {"compute": {done: until}}, end)
        may_hold_first = early and data.get("logical_operator") == "or"
        until = f"{case_holds(app, step, data, early)} or {done}" if may_hold_first else done
    config: Tree = {"max_iterations": max(int(data.number("loop_count", 10)), 1)}
    config |= {"until": until, "test_first": True} if tests else {}
    config |= {"fresh_passes": True} if any("trigger" in edge for edge in body["edges"]) else {}
    if first:
        step.chain.append({"name": app.new_name(f"{step.name}_start"), "type": "set", "config": {"compute": first}})
    step.assigned = {field: None for field in step.assigned if field not in first}
    app.add(step, "loop", config | body | _reducers(step, {}))


_KINDS: dict[str, Callable[[App, Step], None]] = {
    "end": _end,
    "answer": _answer,
    "iteration": _iteration,
    "loop": _loop,
    "loop-end": lambda app, step: None,
    "if-else": data_nodes.if_else,
    "code": data_nodes.code,
    "template-transform": data_nodes.template,
    "variable-aggregator": data_nodes.aggregator,
    "variable-assigner": data_nodes.aggregator,
    "assigner": data_nodes.assigner,
    "list-operator": data_nodes.list_operator,
    "document-extractor": data_nodes.document_extractor,
    "human-input": data_nodes.human_input,
    "llm": model_nodes.llm,
    "agent": model_nodes.agent,
    "question-classifier": model_nodes.classifier,
    "parameter-extractor": model_nodes.extractor,
    "http-request": outside_nodes.request,
    "tool": outside_nodes.tool,
    "knowledge-retrieval": outside_nodes.retrieval,
}
