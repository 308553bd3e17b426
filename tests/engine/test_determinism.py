"""Random graphs give the same result, spans and deltas however long each node takes."""

import random

import pytest

from tests.support.graphs import execute
from tests.support.random_graphs import random_graph


async def observe(seed, timing):
    delays = random.Random(timing)
    data = random_graph(random.Random(seed), lambda: delays.choice([0, 0, 1, 5, 30]))
    trace = await execute(data, {"turns": 0, "log": []})
    if trace.status != "done":
        return trace.status
    return trace.output, {span: (r.status, list(r.input.items()), r.deltas, r.error) for span, r in trace.spans.items()}


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
async def test_delays_change_nothing(first_seed):
    finished = 0
    for seed in range(first_seed, first_seed + 50):
        expected = await observe(seed, 0)
        finished += expected != "failed"
        for timing in (1, 2, 3):
            assert await observe(seed, timing) == expected, f"seed {seed}"
    assert finished > 25
