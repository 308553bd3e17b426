"""A chat, agent or completion app has no graph. It reads as a workflow of one model node."""

import re

from studio.plugins.dify.source import Part, Tree


def as_workflow(config: Part, is_chat: bool) -> Part:
    form = config.parts("user_input_form")
    variables = [{**entry.part(kind).table, "type": kind} for entry in form for kind in entry.table]
    selectors = {f"{{{{{each.get('variable')}}}}}": f"{{{{#start.{each.get('variable')}#}}}}" for each in variables}
    selectors["{{#query#}}"] = "{{#sys.query#}}"

    def written(message: Part) -> Tree:
        text = re.sub(r"\{\{#?\w+#?\}\}", lambda found: selectors.get(found[0], found[0]), message.text("text"))
        return {"role": message.get("role"), "text": text}

    messages = [Part({"role": "system" if is_chat else "user", "text": config.get("pre_prompt")}, config.file)]
    if config.get("prompt_type") == "advanced":
        messages = config.part("chat_prompt_config").parts("prompt")
        messages = messages or [config.part("completion_prompt_config").part("prompt")]
    mode, knowledge = config.part("agent_mode"), config.part("dataset_configs")
    tools = mode.parts("tools") if mode.flag("enabled") else []
    datasets = [each.enabled("dataset") for each in (*knowledge.part("datasets").parts("datasets"), *tools)]
    model: Tree = {
        "type": "llm",
        "title": "assistant",
        "model": config.get("model"),
        "prompt_template": list(map(written, messages)),
        "memory": {"window": {}},
        "tools": [each.table for each in tools if "dataset" not in each.table],
        "max_iteration": mode.get("max_iteration"),
        "dataset_ids": [each.text("id") for each in datasets if each],
        "top_k": knowledge.get("top_k"),
    }
    end: Tree = {"type": "end", "outputs": [{"variable": "text", "value_selector": ["llm", "text"]}]}
    nodes = {"start": {"type": "start", "variables": variables}, "llm": model}
    nodes["end"] = {"type": "answer", "answer": "{{#llm.text#}}"} if is_chat else end
    edges = [{"source": "start", "target": "llm"}, {"source": "llm", "target": "end"}]
    graph = {"nodes": [{"id": id, "data": data} for id, data in nodes.items()], "edges": edges}
    return Part({"graph": graph, "features": config.table}, config.file, config.line)
