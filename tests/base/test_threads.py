"""Plain functions on threads: quick ones are waited for, and slow ones hold nothing up."""

import asyncio
import contextvars
import random
import threading
import time

import pytest

from studio.base.code import call_function


async def test_functions_that_block_run_side_by_side_on_reused_threads_too():
    for _ in range(3):
        meeting = threading.Barrier(20)
        assert sorted(await asyncio.gather(*(call_function(meeting.wait, 60) for _ in range(20)))) == list(range(20))


async def test_a_timeout_does_not_wait_for_a_function_that_blocks():
    release = threading.Event()
    await call_function(int)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(call_function(release.wait, 60), 0.05)
    release.set()


async def test_each_call_gets_its_own_result_however_near_the_end_of_the_wait():
    dice, variable = random.Random(1), contextvars.ContextVar("n")

    def slow(seconds):
        time.sleep(seconds)
        return variable.get()

    for number in range(500):
        variable.set(number)
        assert await call_function(slow, dice.uniform(0, 0.0005)) == number
