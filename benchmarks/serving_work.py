"""The servers that serving.py starts beside ours: a model, and LangGraph behind the same framework."""

import asyncio
import json
import sys
import uuid
from collections import Counter
from typing import TypedDict

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route


def listen(app, port):
    return uvicorn.Server(uvicorn.Config(app, port=port, log_level="error", backlog=2048)).serve()


async def model(port):
    """The prompt `WORDS SECONDS …` gets that many words, each after that long. /calls counts the prompts."""
    calls = Counter()

    async def complete(request):
        body = await request.json()
        prompt = body["messages"][-1]["content"]
        words, seconds = prompt.split()[:2]
        calls[prompt] += 1
        if not body.get("stream"):
            message = {"role": "assistant", "content": "".join(f"w{number} " for number in range(int(words)))}
            return JSONResponse({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

        async def pieces():
            for number in range(int(words)):
                await asyncio.sleep(float(seconds))
                reason = "stop" if number == int(words) - 1 else None
                choice = {"index": 0, "delta": {"content": f"w{number} "}, "finish_reason": reason}
                yield f"data: {json.dumps({'choices': [choice]})}\n\n"
            yield "data: [DONE]\n\n"

        return StreamingResponse(pieces(), media_type="text/event-stream")

    counts = Route("/health", lambda _: JSONResponse(calls))
    await listen(Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"]), counts]), port)


class State(TypedDict):
    message: str
    n: int


async def langgraph(port, model_url, database):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, StateGraph
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=model_url, api_key="none")

    async def add(state):
        return {"n": state["n"] + 1}

    async def ask(state):
        messages = [{"role": "user", "content": state["message"]}]
        chunks = await client.chat.completions.create(model="words", messages=messages, stream=True)
        return {"message": "".join([chunk.choices[0].delta.content async for chunk in chunks])}

    builder = StateGraph(State).add_sequence([(f"n{number}", ask if number == 5 else add) for number in range(10)])
    async with AsyncSqliteSaver.from_conn_string(database) as saver:
        graph = builder.add_edge(START, "n0").compile(checkpointer=saver)

        async def run(request):
            config = {"configurable": {"thread_id": uuid.uuid4().hex}}
            return JSONResponse({"output": await graph.ainvoke((await request.json())["input"], config)})

        health = Route("/health", lambda _: JSONResponse({}))
        await listen(Starlette(routes=[Route("/graphs/g/runs", run, methods=["POST"]), health]), port)


if __name__ == "__main__":
    name, *others, _, port = sys.argv[1:]
    asyncio.run({"model": model, "langgraph": langgraph}[name](int(port), *others))
