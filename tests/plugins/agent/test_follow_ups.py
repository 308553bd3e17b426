import json

import pytest

import studio
from tests.support.agents import agent
from tests.support.graphs import graph


@pytest.mark.parametrize("of", ["conversation", "agents"])
@pytest.mark.parametrize(("top_k", "follow_up"), [(1, "And when?"), (3, "How often?"), (5, "How often?")])
async def test_a_follow_up_finds_its_passage_and_a_new_subject_comes_first(bench, server, of, top_k, follow_up):
    bench.write("kb/care.md", "Descale the kettle with citric acid, monthly.")
    bench.write("kb/returns.md", "Parcels can be sent back for thirty days.")
    for n in range(8):
        bench.write(f"kb/bus{n}.md", f"Bus {n} often runs late.")
    resources = {
        "m": {"type": "openai", "model_name": "mock", "base_url": server.url},
        "kb": {"type": "knowledge", "paths": ["kb"], "top_k": top_k},
        "chat": {"type": "history_memory", "of": of},
    }
    bot = agent(model={"$shared": "m"}, memories=[{"$shared": "kb"}, {"$shared": "chat"}])
    loaded = studio.load(bench.write("bot.graph.json", json.dumps(graph([bot], resources=resources))))
    server.answer = "Descale the kettle gently."
    for message in ("Can I descale the kettle?", follow_up, "Parcels?"):
        await loaded.ainvoke({"message": message}, thread="t")
    second, third = server.said(1, "user"), server.said(2, "user")
    assert "citric acid" in second and f"[{top_k}] " in second and f"[{top_k + 1}] " not in second
    assert "[1] kb/returns.md" in third
