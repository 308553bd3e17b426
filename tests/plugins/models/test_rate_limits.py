"""A rate limit delays all calls to its model, and fails them only if it never lifts."""

import asyncio
import threading
import time

import pytest

from studio.plugins.openai import pacing
from studio.plugins.openai.faults import refusal
from studio.sdk.model import ModelError
from tests.support.model_server import error

LIMITED = error(429, "Rate limit reached")


async def test_many_runs_get_through_a_limit_together(bench, server):
    taken, lock = [], threading.Lock()

    def answer(_request):
        with lock:
            if sum(time.monotonic() - at < 0.2 for at in taken) >= 5:
                return LIMITED
            taken.append(time.monotonic())
            return "ok"

    server.answer = answer
    results = await asyncio.gather(*(bench.ask(max_retries=1) for _ in range(30)))
    assert [result.output for result in results] == [{"message": "ok"}] * 30


async def test_a_named_wait_holds_back_a_later_run_too(bench, server):
    times = []
    server.answer = lambda _: (
        times.append(time.monotonic()) or (error(429, "Try again in 300ms.") if len(times) < 2 else "ok")
    )
    assert "429" in (await bench.ask(max_retries=0)).error
    assert (await bench.ask()).output == {"message": "ok"}
    assert times[1] - times[0] >= 0.3


async def test_waiting_for_a_limit_uses_up_no_retry(bench, server):
    server.script = [LIMITED] * 6 + [error(500, "hiccup"), "ok"]
    assert (await bench.ask(max_retries=1)).output == {"message": "ok"}


async def test_a_limit_that_never_lifts_fails_every_call(bench, server, monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_PATIENCE_SECONDS", 0.2)
    server.answer = LIMITED
    results = await asyncio.gather(*(bench.ask() for _ in range(10)))
    assert all("429: Rate limit reached" in result.error for result in results)


async def test_pauses_do_not_grow_while_slow_calls_are_still_answered(monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_PAUSE_SECONDS", 0.01)
    pacer = pacing.Pacer()
    for _ in range(3):
        async with pacer.turn(2):
            with pytest.raises(ModelError) as refused:
                async with pacer.turn(2):
                    raise ModelError("limited", rate_limited=True)
        assert refused.value.retry_after == pytest.approx(0.01, abs=1e-4)


async def test_a_request_larger_than_the_limit_is_not_waited_for(bench, server):
    server.script = [error(429, "Request too large for gpt-4o on tokens per min: Limit 30000, Requested 50000")]
    assert "no wait helps" in (await bench.ask()).error


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([{"error": {"message": "Slow", "details": [{"retryDelay": "3s"}]}}], 3),
        ({"message": "Please try again in 1m2.5s. Visit our site."}, 62.5),
        ({"message": "Please retry after 20 seconds."}, 20),
        ({"message": "Provider", "metadata": {"raw": '{"error": {"message": "Try again in 20ms"}}'}}, 0.02),
        ({"message": "Slow", "retry_after": 4}, 4),
        ({"message": "Try again in a while"}, None),
    ],
)
def test_a_wait_is_read_from_the_body(body, seconds):
    assert refusal(429, body, {}, "").retry_after == seconds
