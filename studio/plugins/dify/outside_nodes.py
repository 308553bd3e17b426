"""The nodes that reach outside: web requests, tools and knowledge."""

import json
import re
from dataclasses import replace
from urllib.parse import parse_qsl

from studio.plugins.dify.app import App
from studio.plugins.dify.source import Part, Step, Tree
from studio.plugins.dify.values import REFERENCE, Value, block, identifier, leave
from studio.sdk import Json
from studio.sdk.helpers import as_text, header_secrets, looks_like_a_secret, names_a_secret, unique_name

_READERS = ("webscraper", "jina_reader", "scrape", "tavily_extract")
_SEARCHES = r"(?i)(google|bing_web|ddgo|duckduckgo|tavily|brave|searxng|jina|serply|bocha_?web)_?search|serper"
_JSON_PART = re.compile(rf'"(?:[^"\\]|\\.)*"|{REFERENCE.pattern}|,(?=\s*[]}}])', re.S)
_NOT_JSON = ("boolean", "array")
_ADDRESS = re.compile(r"(https?://[^/?#]+|\$\{\w+\}[^/?#]*)([^?#]*)(?:\?([^#]*))?(?:#.*)?", re.I | re.S)


def request(app: App, step: Step) -> None:
    data = step.data
    api: Tree = {"type": "web_api", "base_url": "https://example.invalid"}
    config: Tree = {"method": data.text("method").upper() or "GET"}
    secret_headers, secret_query = dict[str, str](), list[str]()
    headers, query = _pairs(data.text("headers")) + _authorization(step), _pairs(data.text("params"))
    url = _for_resource(app, step, data.text("url").strip())
    hidden = REFERENCE.sub(lambda found: found[0].replace("#", "\0"), url)
    if (address := _ADDRESS.fullmatch(hidden)) and "\0" not in address[1]:
        api["base_url"], path, written = (each.replace("\0", "#") for each in address.groups(""))
        if "${" in path:  # Only a resource reads a secret.
            end = path.index("}", path.rindex("${")) + 1
            api["base_url"], path = api["base_url"] + path[:end], path[end:]
        config |= {"path": app.text(step, path, optional=True)} if path else {}
        query = parse_qsl(written, keep_blank_values=True) + query
    else:
        way_on = "set the address and the query, or read the page with a tool node"
        block(step, "its address is not fixed, and a field may not choose a host", way_on)
        config["path"] = app.text(step, url.partition("?")[0], optional=True) if REFERENCE.match(url) else ""
    if any("{{#" in name for name, _ in (*query, *headers)):
        block(step, "a variable cannot name a header or a parameter", "write the name out")
    for key, pairs_given in (("query", query), ("headers", headers)):
        for name, text in pairs_given:
            fixed = _without_secret(app, step, name, _for_resource(app, step, text), "in the environment or in .env")
            if "${" in fixed and not REFERENCE.search(fixed) and key == "headers":
                secret_headers[name] = fixed
            elif "${" in fixed and not REFERENCE.search(fixed):
                secret_query.append(f"{name}={fixed}")
            else:
                entries = config.setdefault(key, {})
                value = app.text(step, text, optional=True, spelled=_NOT_JSON)
                is_repeated = key == "query" and sum(name == other for other, _ in query) > 1
                entries[name] = [*entries.get(name, ()), value] if is_repeated else value
    api["base_url"] += f"?{'&'.join(secret_query)}" if secret_query else ""
    api |= {"headers": secret_headers} if secret_headers else {}
    api |= {"timeout": seconds} if (seconds := data.part("timeout").number("read")) > 0 else {}
    _add_body(app, step, config)
    if data.get("ssl_verify") is False and api["base_url"].startswith("https"):
        leave(step, "the server's certificate is checked, which Dify was told not to do")
    field = app.new_field(step.name)
    parts = {"body": "string", "status_code": "number", "headers": "object", "files": "array[file]"}
    step.outputs |= {name: Value(field, kind, path=(name.removesuffix("_code"),)) for name, kind in parts.items()}
    config |= {"output": field, "whole_reply": True}
    if not (data.get("error_strategy") or data.part("retry_config").flag("retry_enabled")):
        config["any_status"] = True
    host = re.sub(r"^\w+://(.*@)?(www\.)?|[:/?].*", "", api["base_url"])
    app.add(step, "http", {"api": app.resource(host.lower(), api), **config})


def _pairs(lines: str) -> list[tuple[str, str]]:
    pairs = (line.partition(":") for line in lines.splitlines())
    return [(name.strip(), value.strip()) for name, _, value in pairs if name.strip()]


def _authorization(step: Step) -> list[tuple[str, str]]:
    given = step.data.part("authorization")
    if given.get("type") != "api-key":
        return []
    config = given.part("config")
    scheme, key = {"bearer": "Bearer ", "basic": "Basic "}.get(config.text("type"), ""), config.text("api_key")
    if scheme == "Basic ":
        leave(step, "its login is sent as it is given, so give USER:PASSWORD in Base64")
    # A key stands for a secret whatever it looks like, and whatever its header is called.
    return [(config.text("header") or "Authorization", scheme + (key if REFERENCE.search(key) else "\1"))]


def _for_resource(app: App, step: Step, text: str) -> str:
    """With vars in place of Dify's environment variables."""

    def as_var(found: re.Match[str]) -> str:
        is_var = found[1].startswith("env.") and (value := app.value(step, found[1].split("."), in_text=True))
        return f"${{{app.from_environment(step, value)}}}" if is_var else found[0]

    return REFERENCE.sub(as_var, text)


def _without_secret(app: App, step: Step, name: str, text: str, where: str) -> str:
    if "${" in text or REFERENCE.search(text) or not text or not ("\1" in text or any(header_secrets({name: text}))):
        return text
    known = app.secrets.get(text) if "\1" not in text else None
    app.secrets[text] = variable = known or app.new_field(identifier(f"{step.name}_{name}").upper())
    leave(step, f"its {name} is not copied; set {variable} {where}")
    return f"{''.join(re.findall('^(?:Bearer|Basic|Token) ', text))}${{{variable}}}"


def _filled(app: App, step: Step, value: Json, name: str = "") -> Json:
    """With placeholders, and with a var for each secret."""
    if isinstance(value, dict):
        return {key: _filled(app, step, each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(app, step, each, name) for each in value]
    if not isinstance(value, str) or value.startswith("\2"):
        return value[1:] if isinstance(value, str) else value
    is_named = names_a_secret(name) and (name != "key" or looks_like_a_secret(value))
    safe = _without_secret(app, step, name, value, "with --var") if is_named else value
    spelled = () if step.kind == "tool" else (*_NOT_JSON, *["number", "object"] * bool(REFERENCE.fullmatch(value)))
    return safe if safe != value else app.text(step, value, optional=True, spelled=spelled)


def _add_body(app: App, step: Step, config: Tree) -> None:
    body = step.data.part("body")
    kind, written = body.text("type"), body.get("data")
    if isinstance(written, str):  # As in old files.
        pairs = _pairs(written) if "form" in kind else [("", written)]
        body = body.with_(data=[{"key": key, "value": value} for key, value in pairs])
    entries = body.parts("data")
    text = entries[0].text("value") if entries else ""
    if "form" in kind:
        config["form"] = {
            each.text("key"): app.joined(step, [app.value(step, each.selector("file"))], optional=True)
            if each.get("type") == "file"
            else _filled(app, step, each.text("value"), each.text("key"))
            for each in entries
            if each.text("key")
        }
        if kind == "form-data":
            config.setdefault("headers", {})["Content-Type"] = "multipart/form-data"
    elif kind == "binary":
        block(step, "a file cannot be the whole body", "send it in a form")
    elif kind == "json" and (parsed := _parsed(app, step, text)) is not None:
        config["json"] = _filled(app, step, parsed)
    elif kind in ("json", "raw-text") and text:
        config["text"] = app.text(step, text, optional=True, spelled=_NOT_JSON)
        if kind == "json":
            config["headers"] = {"Content-Type": "application/json", **config.get("headers", {})}
            leave(step, "its body is sent as it is; Dify would mend it if it were not valid JSON")


def _parsed(app: App, step: Step, text: str) -> Json:
    """None if the body is JSON only once its references are filled in. A finished placeholder begins with \\2."""

    def mended(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0].removeprefix(",")
        value = app.value(step, found[1].split("."))
        if value.type == "string":  # Dify adds the quotes if it is no JSON.
            value = replace(value, formula=f"from_json({value.as_text}, {value.as_text})")
        return json.dumps("\2" + app.joined(step, [value], optional=True))

    try:
        if (whole := REFERENCE.fullmatch(text.strip())) and app.value(step, whole[1].split(".")).type in ("string", ""):
            return None
        return json.loads(_JSON_PART.sub(mended, text), strict=False, parse_constant=str)
    except (ValueError, RecursionError):
        return None


def tool(app: App, step: Step) -> None:
    data, given = step.data, dict[str, Json]()
    for name, value in (data.part("tool_configurations").table | data.part("tool_parameters").table).items():
        is_wrapped = isinstance(value, dict) and "value" in value
        is_selector = is_wrapped and value.get("type") == "variable" and isinstance(value["value"], list)
        value = value["value"] if is_wrapped else value
        if value not in (None, "", []):
            given[name] = f"{{{{#{'.'.join(map(as_text, value))}#}}}}" if is_selector else value
    config: Tree = {"tool": data.text("tool_name")}
    others = [name for name in app.read_of(step) if name not in ("text", "error_message")]
    if found := _counterpart(app, step, data):
        config = {"tools": found[0], "tool": found[1]}
        taken = {"current_time": ("format", "timezone"), "read_page": ("url",), "search_web": ("query", "q")}[found[1]]
        given = {"query" if name == "q" else "url" if name == "urls" else name: each for name, each in given.items()}
        given = {name: each for name, each in given.items() if name in taken}
        given = {"format": "%Y-%m-%d %H:%M:%S", "timezone": "UTC"} | given if found[1] == "current_time" else given
        if set(others) - {"files"}:
            block(step, f"{found[1]} gives only a text, and not Dify's {', '.join(others)}", "read that text")
    config |= {"arguments": _filled(app, step, given), "output": app.output(step, "text", "string")}
    for name in others:
        step.outputs[name] = Value(app.new_field(name, f"{step.name}_{name}"), nullable=True, certain=False)
    app.add(step, "tool", config)


def agent_tools(app: App, step: Step, tools: list[Part]) -> list[Tree]:
    found = [_counterpart(app, step, each) for each in tools if each.flag("enabled", True)]
    return list({each[0]["$shared"]: each[0] for each in found if each}.values())


def _counterpart(app: App, step: Step, tool: Part) -> tuple[Tree, str] | None:
    """Our resource for one of Dify's tools, and the tool's name in it."""
    name, provider = tool.text("tool_name"), tool.text("provider_name") or tool.text("provider_id")
    is_plugin = (tool.text("provider_type") or tool.text("type")) in ("builtin", "")
    if is_plugin and name == "current_time":
        return app.resource("clock", {"type": "clock"}), name
    if is_plugin and name in _READERS:
        return app.resource("pages", {"type": "web"}), "read_page"
    if is_plugin and re.fullmatch(_SEARCHES, name):
        service = "brave" if "brave" in name.lower() else "tavily"
        way_on = f"set {service.upper()}_API_KEY in the environment or in .env, or choose another service"
        leave(step, f"{name} now searches with {service.title()}: {way_on}")
        return app.resource("search", {"type": "web", "search": service}), "search_web"
    ways = "choose an MCP server that has such a tool, or use a web request or a function"
    block(step, f"the tool '{name}' of '{provider}' is not in the file", ways)
    return None


def retrieval(app: App, step: Step) -> None:
    data = step.data
    top_k = data.part("multiple_retrieval_config").number("top_k", 4)
    knowledge = knowledge_base(app, step, data.selector("dataset_ids"), top_k)
    if data.text("metadata_filtering_mode") not in ("", "disabled"):
        leave(step, "its filter by metadata is left out, so all the documents are searched")
    query = app.joined(step, [app.value(step, data.selector("query_variable_selector"))])
    field = app.new_field("passages", step.name)
    shaped = '{"content": each.text, "title": each.source, "metadata": {"score": each.score}}'
    step.outputs["result"] = Value(field, "array[object]", formula=f"[{shaped} for each in {field}]")
    app.add(step, "retrieve", {"knowledge": knowledge, "query": query, "output": field})


def knowledge_base(app: App, step: Step, datasets: list[str], top_k: float) -> Tree:
    name = app.folders.setdefault(tuple(datasets), unique_name("documents", app.folders.values()))
    way_on = f"put them in the folder '{name}' beside the graph, or choose others"
    block(step, f"the documents of the knowledge base {', '.join(datasets)} are not in the file", way_on)
    return app.resource(name, {"type": "knowledge", "paths": [name], "top_k": max(int(top_k), 1)})
