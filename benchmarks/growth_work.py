"""The workloads of growth.py. Each runs in a process of its own, and prints seconds."""

import asyncio
import gc
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import Field

from studio import (
    Agent,
    CustomNode,
    HistoryMemory,
    Node,
    NodeOutput,
    NodeTemplate,
    OpenAIModel,
    RootGraph,
    RunError,
    Set,
)


def look_up(page: int) -> str:
    """Give one page."""
    return os.urandom(1000).hex()


def finish() -> str:
    """End the work."""
    return "finished"


def model_that_calls(rounds):
    """Asks for `rounds` pages, one a turn, then for `finish`, and then answers."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            done = self.rfile.read(int(self.headers["Content-Length"])).count(b'"tool_call_id"')
            name, arguments = ("look_up", {"page": done}) if done < rounds else ("finish", {})
            call = {
                "id": f"c{done}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            message = {"role": "assistant", **({"content": "done"} if done > rounds else {"tool_calls": [call]})}
            body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return OpenAIModel(model_name="pages", base_url=f"http://127.0.0.1:{server.server_port}/v1", stream=False)


def in_a_row(*templates):
    names = [f"n{number}" for number in range(len(templates))]
    edges = list(zip(["ENTRY", *names], [*names, "EXIT"], strict=True))
    return RootGraph("growth", list(zip(names, templates, strict=True)), edges)


def resume(rounds):
    """The run waits for the approval of its last call. The resume replays every round, and asks the model once."""
    settings = {"tools": [look_up, finish], "approve_tools": ["finish"], "max_tool_rounds": rounds + 5}
    graph = in_a_row(NodeTemplate(Agent, model=model_that_calls(rounds), **settings))
    try:
        graph.invoke({"message": "Read it all."}, journal=True)
    except RunError as waiting:
        gc.collect()  # Or the resume would pay for what the first part left behind.
        began = time.process_time()
        assert graph.resume(waiting.run_id, answers={"*": ["approve"]})["message"] == "done"
        return time.process_time() - began
    raise AssertionError("the run did not wait")


def stall(runs):
    """Each run has five results that are synced to disk."""

    async def act(state):
        await asyncio.sleep(0.05)

    graph = in_a_row(*[NodeTemplate(CustomNode, forward=act, side_effects=True)] * 5)
    graph.invoke(journal=True)

    async def longest_gap():
        work = asyncio.gather(*(graph.ainvoke(journal=True) for _ in range(runs)))
        longest = 0.0
        while not work.done():
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - before)
        await work
        return longest

    return asyncio.run(longest_gap())


class Caller(Node):
    """Calls its delegate as an agent does, but asks no model, so that only the engine is measured."""

    class Config(Node.Config):
        delegates: list = Field([])
        calls: int = 1

    async def execute_stream(self, state, sink, span_id):
        (delegate,) = self.planned.delegates.values()
        for number in range(1, self.config.calls + 1):
            await sink.run_node(delegate, {"message": "task"}, number)
        return NodeOutput()


REPLY = NodeTemplate(Set, values={"message": "done"})


def least_cpu(graph, turns=7, **options):
    def once():
        started = time.process_time()
        graph.invoke({"message": "task"}, **options)
        return time.process_time() - started

    return min(once() for _ in range(turns))


def delegates(count):
    return least_cpu(in_a_row(NodeTemplate(Caller, delegates=[("d", REPLY)], calls=count))) / count


def chain(count):
    return least_cpu(in_a_row(*[REPLY] * count)) / count


def fields(count):
    """Each node of a stored run adds a field."""
    return least_cpu(in_a_row(*(NodeTemplate(Set, values={f"f{n}": n}) for n in range(count))), 3, journal=True) / count


def appends(count):
    """Each node of a stored run appends to one list."""
    return least_cpu(in_a_row(*[NodeTemplate(Set, append={"seen": "message"})] * count), 3, journal=True) / count


def turn(number):
    """The least CPU time of the five turns up to this one."""
    graph = in_a_row(NodeTemplate(Agent, memories=[HistoryMemory()]))
    times = []
    for _ in range(number):
        started = time.process_time()
        graph.invoke({"message": os.urandom(100).hex()}, thread=str(os.getpid()), dry_run=True)
        times.append(time.process_time() - started)
    return min(times[-5:])


if __name__ == "__main__":
    print(globals()[sys.argv[1]](int(sys.argv[2])))
