"""A plain model of ChatDev's lock-step scheduler, with real queues, to compare imported graphs with."""

from collections import Counter, defaultdict

import networkx


class UndefinedError(Exception):
    """ChatDev would fail, loop for long, or give a result that depends on timing."""


def reply(name, count):
    return f"{name} says #{count}."


class Lockstep:
    def __init__(self, graph):
        self.graph = graph
        self.nodes = {node["id"]: node for node in graph["nodes"]}
        self.edges = [{"trigger": True, **edge} for edge in graph["edges"]]
        self.queues, self.outputs, self.prompts = defaultdict(list), defaultdict(list), defaultdict(list)
        self.triggers = defaultdict(set)
        self.counts = Counter()
        self.touches = []

    def run(self):
        for name in self.graph["start"]:
            self.queues[name].append({"text": "task", "role": "user", "source": "TASK"})
            self.triggers[name].add("TASK")
        for layer in self._layers(self.nodes, self.edges):
            self._layer(layer, set(self.nodes))
        sinks = [name for name in self.nodes if all(edge["from"] != name for edge in self.edges)]
        final = next((name for name in self.graph["end"] if self.outputs[name]), sinks[0] if sinks else None)
        return self.outputs[final][-1]["text"] if self.outputs[final] else ""

    def _layers(self, names, edges):
        graph = networkx.DiGraph([(edge["from"], edge["to"]) for edge in edges])
        graph.add_nodes_from(names)
        units = networkx.condensation(graph)
        return [[units.nodes[unit]["members"] for unit in layer] for layer in networkx.topological_generations(units)]

    def _layer(self, units, scope):
        """Returns the nodes outside `scope` that were triggered."""
        reached, touched = set(), set()
        for unit in units:
            mark = len(self.touches)
            reached |= self._cycle(unit) if len(unit) > 1 else self._node(*unit)
            if touched & set(self.touches[mark:]):
                raise UndefinedError("two units of one layer touch one queue")
            touched |= set(self.touches[mark:])
        return reached - scope

    def _cycle(self, members):
        entries = [name for name in members if self.triggers[name] - members]
        if len(entries) > 1:
            raise UndefinedError("two entries")
        inner = [e for e in self.edges if e["trigger"] and {e["from"], e["to"]} <= members and e["to"] not in entries]
        while entries and self.triggers[entries[0]]:
            for layer in self._layers(members, inner):
                if reached := self._layer(layer, members):
                    for name in members:
                        self.triggers[name].clear()
                    return reached
        return set()

    def _node(self, name):
        if not self.triggers.pop(name, None):
            return set()
        self.touches.append(name)
        if len(self.touches) > 300 or len(self.queues[name]) > 200:
            raise UndefinedError("it loops for long")
        messages = self._execute(self.nodes[name], list(self.queues[name]))
        self.outputs[name] += messages
        window, queue = self.nodes[name].get("context_window", 0), self.queues[name]
        while window >= 0 and len(queue) > window and (old := [i for i, m in enumerate(queue) if not m.get("keep")]):
            del queue[old[0]]
        leaving = [edge for edge in self.edges if edge["from"] == name]
        reached = {edge["to"] for message in messages for edge in leaving if self._cross(edge, message)}
        for message in messages if window else ():
            self._cross({"from": name, "to": name, "trigger": False}, message)
        return reached

    def _execute(self, node, queue):
        name, config = node["id"], node["config"]
        self.counts[name] += 1
        if node["type"] == "human":
            parts = (f"=== INPUT FROM {m['source']} ({m['role']}) ===\n\n{m['text']}" for m in queue)
            self.prompts[name].append("\n\n".join(parts))
            return [{"text": reply(name, self.counts[name])}]
        if node["type"] == "literal":
            return [{"text": config["content"], "role": config["role"], "fixed": True}]
        if node["type"] == "passthrough":
            return (queue[-1:] if config["only_last_message"] else queue) or [{"text": ""}]
        limit = config["max_iterations"]
        return [] if self.counts[name] % limit else [{"text": f"Loop limit reached ({limit})"}]

    def _cross(self, edge, message):
        words, target = edge.get("condition", {}).get("config", {}), edge["to"]
        if any(word in message["text"] for word in words.get("none", ())):
            return False
        if "any" in words and not any(word in message["text"] for word in words["any"]):
            return False
        self.touches.append(target)
        queue = self.queues[target]
        queue[:] = [m for m in queue if not edge.get("clear_kept_context" if m.get("keep") else "clear_context")]
        if edge.get("carry_data", True):
            role = message["role"] if message.get("fixed") else "assistant" if target == edge["from"] else "user"
            keep = message.get("keep") or edge.get("keep_message")
            queue.append({**message, "role": role, "source": edge["from"], "keep": keep})
        if edge["trigger"]:
            self.triggers[target].add(edge["from"])
        return edge["trigger"]
