"""The workloads of engine.py. Each runs in a process of its own and prints one number of seconds."""

import asyncio
import contextlib
import gc
import itertools
import sys
import tempfile
import time
from pathlib import Path
from typing import TypedDict

PHASES, AGENTS, RULES = 100, 50, 50


class Counter(TypedDict):
    n: int


def add_one(state):
    return {"n": state["n"] + 1}


async def add_one_async(state):
    return {"n": state["n"] + 1}


def least(work, clock, repeats=7):
    """The best of several times, after one run to warm up."""
    work()
    times = []
    for _ in range(repeats):
        gc.collect()
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def per_node(invoke, size, clock=time.process_time):
    def checked():
        assert invoke()["n"] == size

    return least(checked, clock, max(3, min(30, 5000 // size))) / size


def row(first, names, last):
    return list(itertools.pairwise([first, *names, last]))


def names(size):
    return [f"n{index}" for index in range(size)]


def studio_graph(functions, edges):
    from studio import CustomNode, NodeTemplate, RootGraph

    nodes = [(name, NodeTemplate(CustomNode, forward=function)) for name, function in functions.items()]
    return RootGraph("bench", nodes, edges).build()


def langgraph_graph(functions, edges, **options):
    from langgraph.graph import END, START, StateGraph

    builder = StateGraph(Counter)
    for name, function in functions.items():
        builder.add_node(name, function)
    for source, target in edges:
        builder.add_edge(START if source == "ENTRY" else source, END if target == "EXIT" else target)
    return builder.compile(**options)


def chain(size, function=add_one):
    return dict.fromkeys(names(size), function), row("ENTRY", names(size), "EXIT")


def studio_chain(size, function=add_one, **options):
    graph = studio_graph(*chain(size, function))
    return per_node(lambda: graph.invoke({"n": 0}, **options), size)


def studio_async_chain(size):
    return studio_chain(size, add_one_async)


def studio_synced_chain(size):
    """A result that says it used a model is on disk before the next node starts."""
    from studio.sdk import NodeMetadata, NodeOutput

    costly = NodeMetadata(token_cost=1)
    return studio_chain(size, lambda state: NodeOutput(add_one(state), metadata=costly), journal=True)


def langgraph_chain(size):
    graph = langgraph_graph(*chain(size))
    return per_node(lambda: graph.invoke({"n": 0}, {"recursion_limit": size + 1}), size)


def langgraph_async_chain(size):
    graph = langgraph_graph(*chain(size, add_one_async))
    return per_node(lambda: asyncio.run(graph.ainvoke({"n": 0}, {"recursion_limit": size + 1})), size)


def langgraph_synced_chain(size):
    from langgraph.checkpoint.sqlite import SqliteSaver

    graph, threads = langgraph_graph(*chain(size)), itertools.count()

    def invoke():
        config = {"recursion_limit": size + 1, "configurable": {"thread_id": next(threads)}}
        return graph.invoke({"n": 0}, config, durability="sync")

    with tempfile.TemporaryDirectory() as folder, SqliteSaver.from_conn_string(str(Path(folder, "db"))) as saver:
        graph.checkpointer = saver
        return per_node(invoke, size)


def masfactory_chain(size):
    from masfactory import CustomNode, NodeTemplate, RootGraph

    step = NodeTemplate(CustomNode, forward=add_one)
    edges = [(*pair, {"n": ""}) for pair in row("ENTRY", names(size), "EXIT")]
    graph = RootGraph(name="bench", nodes=[(name, step) for name in names(size)], edges=edges)
    graph.build()
    return per_node(lambda: graph.invoke({"n": 0})[0], size)


def waiting(seconds):
    async def wait(state):
        await asyncio.sleep(seconds)
        return {}

    return wait


def branches(count):
    """With a count, that many waits of 1 s side by side. Else one beside ten of 0.1 s in a row."""
    if count:
        edges = [edge for name in names(count) for edge in row("ENTRY", [name], "EXIT")]
        return dict.fromkeys(names(count), waiting(1)), edges
    functions = {"long": waiting(1), **dict.fromkeys(names(10), waiting(0.1))}
    return functions, row("ENTRY", ["long"], "EXIT") + row("ENTRY", names(10), "EXIT")


def studio_branches(count):
    graph = studio_graph(*branches(count))
    return least(lambda: graph.invoke({"n": 0}), time.perf_counter, 2)


def langgraph_branches(count):
    graph = langgraph_graph(*branches(count))
    return least(lambda: asyncio.run(graph.ainvoke({"n": 0})), time.perf_counter, 2)


def build(package, scopes, model):
    """The same source builds in both: 100 loops of 50 agents under 50 path rules."""
    keys, phases = {"draft": ""}, [f"phase{index}" for index in range(PHASES)]

    def work():
        agent = package.NodeTemplate(package.Agent, model=model, instructions="Work.")
        edges = [(*pair, keys) for pair in row("CONTROLLER", names(AGENTS), "CONTROLLER")]
        phase = package.NodeTemplate(package.Loop, nodes=[(name, agent) for name in names(AGENTS)], edges=edges)
        edges = [(*pair, keys) for pair in row("ENTRY", phases, "EXIT")]
        graph = package.RootGraph(name="bench", nodes=[(name, phase) for name in phases], edges=edges)
        with contextlib.ExitStack() as stack:
            for index in range(RULES):
                path = f"phase{index}>n{index}" if index % 2 else f"**>n{index}"
                rule = {"type_filter": package.Agent, "path_filter": path, "instructions": f"Rule {index}."}
                stack.enter_context(scopes.template_overrides_for(**rule))
            graph.build()

    return least(work, time.process_time, 3)


def studio_build():
    import studio

    return build(studio, studio, studio.OpenAIModel(model_name="never called"))


def masfactory_build():
    import masfactory
    from masfactory.core import node_template

    class Unused(masfactory.Model):
        """Its own OpenAIModel downloads a tokenizer as it is made."""

        def invoke(self, *args, **kwargs):
            raise NotImplementedError

    return build(masfactory, node_template, Unused("never called"))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*map(int, sys.argv[2:])))
