"""LangGraph's side of batch.py: one model call for each row of rows.csv, stored in SQLite and written to out.jsonl."""

import asyncio
import csv
import json
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from openai import AsyncOpenAI


class State(TypedDict):
    message: str


async def outputs(rows):
    client = AsyncOpenAI(api_key="none")

    async def ask(state):
        messages = [{"role": "user", "content": state["message"]}]
        reply = await client.chat.completions.create(model="words", messages=messages)
        return {"message": reply.choices[0].message.content}

    async with AsyncSqliteSaver.from_conn_string("runs.sqlite") as saver:
        graph = StateGraph(State).add_node("a", ask).add_edge(START, "a").compile(checkpointer=saver)
        configs = [{"configurable": {"thread_id": str(number)}, "max_concurrency": 8} for number in range(len(rows))]
        return await graph.abatch(rows, configs)


if __name__ == "__main__":
    given = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    Path("out.jsonl").write_text("".join(json.dumps({"output": each}) + "\n" for each in asyncio.run(outputs(given))))
