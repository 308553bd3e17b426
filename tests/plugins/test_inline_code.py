import pytest

from studio.document.document import Document
from studio.runs.spec import ForkPoint
from studio.user.needs import needs_of
from studio.user.plans import plan_of
from tests.support.command import FILE, Command
from tests.support.graphs import failure, graph, node, output, stored


def coded(code, **extra):
    return graph([node("a", "function", code=code)], **extra)


def test_code_takes_no_vars_and_a_fork_sees_a_change():
    run_id, trace = stored(coded("def run(state):\n    return {'t': '${N} {n}'}", vars={"N": 1}), {"n": 2})
    assert trace.output["t"] == "${N} {n}"
    assert output(coded("async def run(state):\n    return {'t': 1}"), {"n": 2}, fork=ForkPoint(run_id))["t"] == 1


@pytest.mark.parametrize(
    ("code", "cause"), [("x = 1\nreturn 2", "line 2"), ("def go(state): ...", "define run(state)")]
)
def test_a_fault_is_found_without_running_it(code, cause):
    (problem,) = plan_of(Document(coded(code))).errors
    assert cause in problem.message and problem.place.key == "code"


@pytest.mark.parametrize("code", ["def run(state):\n    x = 0\n    return 1 / x", "x = 0\n\n1 / x\nrun = None"])
def test_an_error_names_its_line(code):
    assert "line 3: ZeroDivisionError" in failure(coded(code))


def test_changed_code_must_be_trusted_again():
    first, second = (needs_of(plan_of(Document(coded(f"run = {n}")))) for n in (1, 2))
    assert first != second and first[0].kind == "code"


def test_a_secret_reaches_the_code_and_not_the_log(tmp_path):
    studio = Command(tmp_path)
    studio.write(".env", "SHOP=hunter2-hunter2\n")
    studio.write(
        FILE, coded("import studio\ndef run(state):\n    return {'n': len(k := studio.secret('SHOP')), 'k': k}")
    )
    assert studio("run", FILE, "--events", "events").json["n"] == 15
    assert "hunter2" not in studio.read("events") + studio.stdout and "SHOP" in studio("check", FILE).stdout
    studio.write(".env", "")
    assert "the secret SHOP is not set" in studio("run", FILE, status=1).stderr
