"""A call that may have had its effects is never repeated unasked, and a dry run has none that it can avoid."""

import asyncio
import errno
from urllib.error import HTTPError

import httpx2
import pytest

from studio import CustomNode, NodeTemplate, RootGraph, UnknownEffectError
from studio.engine.execution.effects import UnknownEffects
from studio.runs.spec import ForkPoint
from tests.support.graphs import box, call, edge, failure, graph, node, output, play, resume_run, stored


def paying(fault=None):
    """A function whose first call hangs, or raises `fault`."""

    async def pay(state):
        pay.calls += 1
        if pay.calls == 1 and fault:
            raise fault
        if pay.calls == 1:
            await asyncio.Event().wait()
        return {"paid": True}

    pay.calls = 0
    return pay


@pytest.mark.parametrize(
    ("fault", "calls"),
    [
        (None, 1),
        (UnknownEffectError("no receipt"), 1),
        (TimeoutError(), 1),
        (httpx2.ReadTimeout("late"), 1),
        (HTTPError("", 504, "Gateway Timeout", {}, None), 1),
        (ConnectionResetError(), 1),
        (httpx2.ConnectTimeout("never sent"), 2),
        (HTTPError("", 429, "Too Many Requests", {}, None), 2),
        (ValueError("no such account"), 2),
    ],
    ids=repr,
)
@pytest.mark.parametrize("journal", [False, True])
def test_a_retry_repeats_only_a_call_that_is_known_to_be_over(fault, calls, journal):
    pay = paying(fault)
    made = NodeTemplate(CustomNode, forward=pay, side_effects=True, timeout=0.3, retries=2)
    run = RootGraph("g", [("pay", made)], [("ENTRY", "pay"), ("pay", "EXIT")])
    if calls == 1:
        with pytest.raises(Exception, match="may have had its effects"):
            run.invoke(journal=journal)
    else:
        assert run.invoke(journal=journal) == {"paid": True}
    assert pay.calls == calls


def test_a_call_without_side_effects_is_retried_after_a_timeout():
    assert output(graph([call("pay", paying(), timeout=0.05, retries=1)])) == {"paid": True}


@pytest.mark.parametrize(("inner", "outer"), [({"timeout": 0.05}, {}), ({}, {"timeout": 0.2})])
def test_a_container_is_not_retried_around_a_call_in_doubt(inner, outer):
    pay = paying()
    around = box("sub", "graph", [call("pay", pay, side_effects=True, **inner)], retries=2, **outer)
    assert "timed out" in failure(graph([around]))
    assert pay.calls == 1


def test_an_error_edge_takes_a_call_in_doubt():
    nodes = [call("pay", paying(TimeoutError()), side_effects=True, retries=1)]
    edges = [edge("ENTRY", "pay"), edge("pay", "EXIT", on="error")]
    assert "may have had its effects" in output(graph(nodes, edges))["error"]


def test_a_resume_asks_and_then_repeats(tmp_path):
    marks, code = tmp_path / "marks", tmp_path / "f.py"
    code.write_text(
        f"def pay(state):\n    with open({str(marks)!r}, 'a') as file:\n        file.write('x')\n"
        "        if file.tell() == 1:\n            raise TimeoutError\n"
    )
    run_id, _ = stored(graph([node("pay", "function", call=f"{code}:pay", side_effects=True, retries=1)]))
    for answers, status, calls in [({"*": ["yes"]}, "waiting", 1), ({"pay": ["no"]}, "failed", 1)]:
        assert asyncio.run(resume_run(run_id, answers=answers).execute()).status == status
        assert len(marks.read_text()) == calls
    assert asyncio.run(resume_run(run_id, answers={"pay": ["yes"]}).execute()).status == "done"
    assert marks.read_text() == "xx"


def test_a_fork_asks_though_the_node_has_changed_and_so_does_a_fork_of_it():
    pay = paying(TimeoutError())
    first, _ = stored(graph([call("pay", pay, side_effects=True)]))
    patient = call("pay", pay, side_effects=True, timeout=60)
    second, _ = stored(graph([node("ask", "barrier"), patient]), fork=ForkPoint(first))
    assert "Run it again?" in play(graph([patient]), fork=ForkPoint(second)).error
    assert pay.calls == 1
    agreed = play(graph([patient]), fork=ForkPoint(second), answers={"pay": ["yes"]})
    assert agreed.output == {"paid": True} and not UnknownEffects(agreed.events)


@pytest.mark.parametrize("stand_in", [{}, {"paid": False}])
def test_a_dry_run_writes_the_stand_in_and_a_real_fork_does_not_reuse_it(stand_in):
    calls = []
    document = graph([call("pay", lambda state: calls.append(1), side_effects=True, stand_in=stand_in)])
    run_id, trace = stored(document, dry_run=True)
    assert (trace.output, calls) == (stand_in, [])
    assert (output(document, fork=ForkPoint(run_id)), calls) == ({}, [1])


def test_running_out_of_files_is_named_however_a_library_wraps_it():
    def connect(state):
        raise ConnectionError("all attempts failed") from ExceptionGroup("", [OSError(errno.EMFILE, "no")])

    assert "ulimit -n" in failure(graph([call("a", connect)]))
