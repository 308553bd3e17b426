"""The nodes that ask a model."""

import re
from dataclasses import replace

from studio.plugins.dify.app import MESSAGE, App
from studio.plugins.dify.data_nodes import arguments, jinja
from studio.plugins.dify.outside_nodes import agent_tools, knowledge_base
from studio.plugins.dify.source import Part, Step, Tree
from studio.plugins.dify.values import Value, block, empty_of, leave, literal, plain, schema_of, typed
from studio.sdk import Json
from studio.sdk.helpers import names_a_secret

_SETTINGS = ("temperature", "top_p", "max_tokens", "stop", "seed", "presence_penalty", "frequency_penalty")
_ALIASES = dict.fromkeys(("max_tokens_to_sample", "max_output_tokens", "max_new_tokens", "num_predict"), "max_tokens")
_CONTEXT = "{{#context#}}"
_BARE_NAME = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_ALL_MESSAGES = 1000
_THINKERS = re.compile(r"r1\b|reason|think|qwq|qwen3|gpt-oss|glm-?(4\.[5-9]|5|z1)|minimax-m|magistral", re.I)
_TIDIED = r'"\n\n".join(extract_all("(?s)(.+?)(?:\\n\\s*\\n|$)", {}.strip()))'


def llm(app: App, step: Step) -> None:
    data, memory = step.data, _memory(app, step)
    written = data.parts("prompt_template") if isinstance(data.get("prompt_template"), list) else None
    entries = written if written is not None else [data.part("prompt_template")]  # A completion model has one text.
    messages = [{"role": each.text("role") or "user", "content": _prompt(app, step, each)} for each in entries]
    if memory and not (written is None and f"{{{MESSAGE}}}" in messages[0]["content"]):
        query = data.part("memory").text("query_prompt_template")
        query = query if app.takes_files else re.sub(r"\s*\{\{#sys\.files#\}\}", "", query)
        messages.append({"role": "user", "content": app.text(step, query) or f"{{{MESSAGE}}}"})
    messages, config = [each for each in messages if each["content"]], dict[str, Json]()
    if messages and messages[0]["role"] == "system":
        config["instructions"] = messages.pop(0)["content"]
    last = {"prompt_template": messages.pop()["content"]} if messages and messages[-1]["role"] == "user" else {}
    config |= ({"messages": messages} if messages else {}) | last
    schema = data.part("structured_output").part("schema")
    is_structured = data.flag("structured_output_enabled") or data.flag("structured_output_switch_on")
    if is_structured and schema.get("properties"):
        config["outputs"] = _structured(app, step, schema)
    else:
        config["outputs"] = [app.output(step, "text", "string")]
    if tools := agent_tools(app, step, data.parts("tools")):
        config["tools"] = tools
    if rounds := tools and int(data.number("max_iteration")):
        config["max_tool_rounds"] = rounds
    if datasets := data.selector("dataset_ids"):
        memory.append(knowledge_base(app, step, datasets, data.number("top_k", 4)))
    if memory and written is None:
        leave(step, "the conversation is sent as messages before this prompt, and not inside it")
    step.outputs["files"] = Value(formula="[]", type="array[string]")
    _add(app, step, "agent", config | _thinking(app, step), memory)


def _thinking(app: App, step: Step) -> Tree:
    """Dify leaves it in the text, unless it is `separated`. That would break an app that was not made for it."""
    data, text = step.data, step.outputs["text"]
    step.outputs["reasoning_content"] = Value(formula='""', type="string")
    if tag := re.search(r"<thinking>|<thought>|\[THINK]", str(data.get("prompt_template"))):
        leave(step, f"a {tag[0]} part at the start of a reply counts as thinking; ask for another tag to keep it")
    if data.get("reasoning_format") == "separated":
        if text.is_field and app.users_of_text(step) and data.get("error_strategy") != "default-value":
            step.outputs["text"] = replace(text, formula=_TIDIED.format(text.field))
        is_read = app.is_read(step, "reasoning_content")
        return {"thinking_output": app.output(step, "reasoning_content", "string")} if is_read else {}
    is_expected = app.think_tags or _THINKERS.search(data.part("model").text("name"))
    if not (is_expected and text.is_field and app.users_of_text(step, models=True)):
        return {}
    if app.think_tags - {"/think>"}:
        leave(step, "its answer follows </think> at once, but a node may expect a line break there")
    return {"thinking_output": text.field}


def agent(app: App, step: Step) -> None:
    """Its strategy is a plugin. The usual ones call tools until the model answers, as any agent here does."""
    given = step.data.part("agent_parameters")
    values = Part({name: given.part(name).get("value") for name in given.table}, given.file, given.line)

    def text(name: str) -> str:
        is_selector = isinstance(values.get(name), list)
        return f"{{{{#{'.'.join(values.selector(name))}#}}}}" if is_selector else values.text(name)

    known = ("instruction", "query", "model", "tools", "maximum_iterations", "context")
    strategy = step.data.text("agent_strategy_name")
    if others := [name for name in values.table if name not in known and values.get(name)]:
        way_on = "give the agent what they stand for, such as an MCP server under Tools"
        block(step, f"the strategy '{strategy}' has settings of its own ({', '.join(others)})", way_on)
    elif not re.search("function_?calling|react", strategy, re.I):
        leave(step, f"the strategy '{strategy}' is a plugin; this agent calls its tools until it can answer")
    context = values.get("context") if isinstance(values.get("context"), list) else None
    system = {"role": "system", "text": text("instruction") + f"\n\n{_CONTEXT}" * bool(context)}
    memory = step.data.part("memory")
    step.data = step.data.with_(
        model={**values.part("model").table, "name": values.part("model").get("model")},
        prompt_template=[system, *([] if memory.table and app.is_chat else [{"text": text("query")}])],
        memory=memory.table and {**memory.table, "query_prompt_template": text("query")},
        context={"enabled": bool(context), "variable_selector": context},
        tools=values.get("tools"),
        max_iteration=values.get("maximum_iterations"),
    )
    llm(app, step)


def classifier(app: App, step: Step) -> None:
    data = step.data
    classes = {each.text("id"): each.text("name") or each.text("id") for each in data.parts("classes")}
    if not classes:
        data.fail(f"'{step.title}' has no classes", "classes")
    config = _question(app, step, "Classify the text.", "query_variable_selector")
    config["first_if_unclear"] = True
    targets = [step.targets(id) for id in classes]
    is_read = app.is_read(step, "class_name", "class_id", "class_label")
    is_simple = all(len(each) == 1 for each in targets) and len({each[0] for each in targets}) == len(targets)
    has_references = any("{{#" in name for name in classes.values())
    if is_simple and not (is_read or has_references):
        step.conditions = plain({id: name.strip() or id for id, name in classes.items()})
        _add(app, step, "agent_switch", config, _memory(app, step))
        return
    listed = "".join(f"\n- {id}: {name.strip()}" for id, name in classes.items())
    config["instructions"] += app.text(step, f"\n\nThe classes, by id:{listed}", optional=True)
    field = app.output(step, "class_id", "string")
    names = "{" + ", ".join(f"{literal(id)}: {app.expression(step, name)}" for id, name in classes.items()) + "}"
    if has_references and is_read:  # Their variables may not reach the reader.
        names = app.computed(step, Value(formula=names), "classes").field
    labels = {each.text("id"): each.text("label") or f"CLASS {n}" for n, each in enumerate(data.parts("classes"), 1)}
    for output, table in (("class_name", names), ("class_label", literal(labels))):
        step.outputs[output] = Value(field, "string", formula=f"{table}[{field}]")
    step.conditions = {id: f"{field} == {literal(id)}" for id in classes}
    config["outputs"] = {field: {"type": "string", "enum": plain(list(classes))}}
    _add(app, step, "agent", config, _memory(app, step))


def extractor(app: App, step: Step) -> None:
    config = _question(app, step, "Extract the values from the text.", "query")
    config |= {"outputs": {}, "otherwise": {}}
    for each in step.data.parts("parameters"):
        kind = {"bool": "boolean", "select": "string"}.get(each.text("type"), each.text("type"))
        field = app.output(step, name := each.text("name"), kind, is_only=False)
        lacking = "null" if each.flag("required") else literal(empty_of(kind))
        own: Tree = {"title": name, "description": f"{each.text('description')} ({lacking} if there is none)".strip()}
        own |= {"enum": options} if (options := each.selector("options")) else {}
        config["outputs"][field], config["otherwise"][field] = schema_of(kind) | plain(own), empty_of(kind)
    config["misfit_output"] = misfit = app.new_field(f"{step.name}_misfit")
    step.outputs["__is_success"] = Value(misfit, "number", formula=f"int(not {misfit})")
    step.outputs["__reason"] = Value(misfit, "string", nullable=True)
    _add(app, step, "agent", config, _memory(app, step))


def _question(app: App, step: Step, task: str, key: str) -> Tree:
    instructions = app.text(step, step.data.text("instruction").strip(), optional=True)
    query = app.joined(step, [app.value(step, step.data.selector(key))], optional=True)
    return {"instructions": f"{task}\n\n{instructions}".strip(), "prompt_template": query}


def _prompt(app: App, step: Step, message: Part) -> str:
    if message.get("edition_type") == "jinja2":
        text, variables = message.text("jinja2_text"), step.data.part("prompt_config").parts("jinja2_variables")
        given, parts = arguments(app, step, variables), _BARE_NAME.split(text.removesuffix("\n"))
        has_tags = re.search(r"\{[{%#]", "".join(parts[::2]))
        if not has_tags and all(each in given and given[each].is_text for each in parts[1::2]):
            return app.joined(step, [given[p] if n % 2 else p for n, p in enumerate(parts) if p], optional=True)
        field = app.new_field(f"{step.name}_prompt")
        app.helper(step, "template", {**jinja(app, step, text, variables), "output": field})
        return f"{{{field}}}"
    pieces: list[str | Value] = []
    for position, text in enumerate(message.text("text").replace("{{#histories#}}", "").split(_CONTEXT)):
        pieces += [*(_context(app, step) if position else ()), *app.pieces(step, text, in_text=True)]
    return app.joined(step, pieces)


def _context(app: App, step: Step) -> list[Value]:
    if not (context := step.data.enabled("context")) or not (selector := context.selector("variable_selector")):
        return []
    value = app.value(step, selector)
    writer = app.steps.get(selector[0])
    if writer and writer.kind == "knowledge-retrieval" and selector[1:] == ["result"]:
        value = replace(value, formula=f'"\\n".join(each.text for each in {value.field})')
    elif value.type.startswith("array"):
        shown = "each" if value.type == "array[string]" else "each.content"
        value = replace(value, formula=f'"\\n".join({shown} for each in {value.expression} or []).strip()')
    elif value.type not in ("string", ""):
        return []
    return [app.computed(step, value, "context") if value.formula or not value.certain else value]


def _structured(app: App, step: Step, schema: Part) -> Tree:
    outputs, fields, properties = {}, {}, schema.part("properties")
    for key in properties.table:
        own, is_required = plain(properties.part(key).table), key in schema.items("required")
        kind = {"integer": "number"}.get(kind := str(own.get("type")), kind)
        kind += f"[{properties.part(key).part('items').get('type')}]" * (kind == "array")
        fields[key] = app.new_field(key, f"{step.name}_{key}")
        step.outputs[f"structured_output.{key}"] = Value(fields[key], kind, not is_required)
        # A lone text would be taken to be the whole reply.
        marks = {"minLength": 0} if len(properties.table) == 1 and kind == "string" else {}
        outputs[fields[key]] = own | (marks if is_required else {"default": None})
    whole = "{" + ", ".join(f"{literal(key)}: {field}" for key, field in fields.items()) + "}"
    step.outputs["structured_output"] = Value(next(iter(outputs)), "object", formula=whole)
    step.outputs["text"] = Value(next(iter(outputs)), "string", formula=f"to_json({whole})")
    return outputs


def _memory(app: App, step: Step) -> list[Tree]:
    if not (app.is_chat and step.data.get("memory")):
        return []
    window = step.data.part("memory").enabled("window")
    turns = int(window.number("size")) if window else 0
    config = {"type": "history_memory", "of": "conversation", "top_k": 2 * turns or _ALL_MESSAGES}
    return [app.resource(f"last_{turns}_turns" if turns else "conversation", config)]


def _add(app: App, step: Step, type_name: str, config: Tree, memories: list[Tree]) -> None:
    model = step.data.part("model")
    if vision := step.data.enabled("vision"):
        selector = vision.part("configs").selector("variable_selector") or ["sys", "files"]
        if app.takes_files or selector != ["sys", "files"]:
            config["images"] = [app.joined(step, [app.value(step, selector)], optional=True)]
    config |= {"exact_prompt": True} | ({"memories": memories} if memories else {})
    given = {_ALIASES.get(key, key): value for key, value in model.part("completion_params").table.items()}
    given = {key: value for key, value in given.items() if value not in (None, "", [])}
    settings = {key: typed(given.pop(key), "number") for key in (*_SETTINGS, "reasoning_effort") if key in given}
    if (form := str(given.get("response_format")).lower()) in ("text", "json_object") and given.pop("response_format"):
        settings |= {"response_format": {"type": form}} if form != "text" else {}
    if varying := [key for key in list(settings) if "{{#" in str(settings[key]) and settings.pop(key)]:
        leave(step, f"a model setting cannot come from a field, so give {', '.join(varying)} a value or a var")
    if given:
        safe = {key: value for key, value in given.items() if not names_a_secret(key)}
        leave(step, f"not every model takes {', '.join(given)}; if yours does, add it to its settings", settings=safe)
    config |= {"model_settings": plain(settings)} if settings else {}
    if step.data.get("error_strategy") or step.data.part("retry_config").flag("retry_enabled"):
        config["max_retries"] = 0  # The author has said what is to happen.
    node = app.add(step, type_name, config)
    node |= {"x-model": model.text("name")} if model.text("name") else {}
