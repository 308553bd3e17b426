"""What a batch keeps, runs again and pays for, when it meets its own earlier results."""

import asyncio
import json
import random
import shutil

import pytest

from studio.base.problems import StudioError
from studio.document.document import Document
from studio.engine.execution.scope import Budget
from studio.engine.log.reuse import digest
from studio.rows.batch import Batch
from studio.rows.runner import Options
from studio.runs.stores import run_store
from studio.store.summary import RunSummary
from tests.support.graphs import calc, graph, new_run, node

ASK = node("a", "agent", prompt_template="Describe {n}.", outputs=["text"])


class Desk:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out.jsonl"
        self.use([ASK])
        self.rows("1", "2")

    def use(self, nodes, **root):
        self.document = Document(graph(nodes, **root), self.folder / "g.graph.json")

    def rows(self, *lines, header="n"):
        (self.folder / "rows.csv").write_text("\n".join([header, *lines]))

    def batch(self, check="", expect=(), **options):
        return Batch(self.document, self.folder / "rows.csv", self.out, Options(**options), check, expect)

    def run(self, **options):
        self.last = self.batch(**options)
        return asyncio.run(self.last.execute())

    def lines(self):
        return list(map(json.loads, self.out.read_text().splitlines()))


@pytest.fixture
def desk(tmp_path, default_model):
    return Desk(tmp_path)


def test_results_follow_the_table_and_no_row_is_paid_for_twice(desk, server):
    chance, paid = random.Random(3), set()
    for _ in range(6):
        desk.rows(*(rows := chance.choices("abcd", k=chance.randint(1, 5))))
        desk.run()
        paid |= {(name, rows[:at].count(name)) for at, name in enumerate(rows)}
        assert [(line["row"], line["output"]["n"]) for line in desk.lines()] == list(enumerate(rows, 1))
        assert len(server.requests) == len(paid)


def test_a_var_or_a_model_counts_and_undoing_the_change_is_free(desk, server, monkeypatch):
    desk.use([node("a", "agent", prompt_template="${TONE} {n}")], vars={"TONE": "dry"})
    desk.run()
    assert (desk.run(vars={"TONE": "warm"}).kept, len(server.requests)) == (0, 4)
    assert (desk.run().usage.calls, len(server.requests)) == (4, 4)
    monkeypatch.setenv("STUDIO_MODEL", "another")
    assert (desk.run().kept, len(server.requests)) == (0, 6)


def test_moving_a_node_changes_nothing_and_an_edge_does(desk):
    desk.run()
    desk.use([ASK], layout={"a": [40, 80]})
    assert desk.run().kept == 2
    desk.use([ASK], edges=[{"from": "ENTRY", "to": "a"}, {"from": "a", "to": "EXIT", "when": "n == '1'"}])
    assert desk.run().failed == 1


def test_a_module_that_is_imported_only_in_the_call_counts(desk, server):
    (desk.folder / "f.py").write_text("def f(state):\n    import rate\n    return {'rate': rate.RATE}\n")
    desk.use([ASK, node("f", "function", call="f.py:f")])
    for rate in (1, 2):
        (desk.folder / "rate.py").write_text(f"RATE = {rate}\n")
        desk.run()
        assert [line["output"]["rate"] for line in desk.lines()] == [rate, rate]
    assert len(server.requests) == 2


def test_a_try_that_ended_early_or_a_dry_one_hides_no_paid_call(desk, server):
    desk.run()
    desk.use([calc("first", n="1 // 0"), ASK])
    assert desk.run().failed == 2
    real = desk.out.read_text()
    desk.run(dry_run=True)
    assert (desk.out.read_text(), desk.last.results.path.name) == (real, "out.dry-run.jsonl")
    desk.use([ASK, calc("last", v="1")])
    assert (desk.run().done, len(server.requests)) == (2, 2)


def test_a_corrected_answer_is_judged_again_without_a_run(desk, server):
    options = {"check": "n == want", "expect": ["want"]}
    desk.rows("1,1", "2,9", header="n,Want")
    assert desk.run(**options).passed == 1
    desk.rows("1,1", "2,2", header="n,Want")
    totals = desk.run(**options)
    assert (totals.passed, totals.kept, "want" in str(server.requests).lower()) == (2, 2, False)
    for column, fault in (("wnat", "no column 'wnat'"), ("n", "needs the column")):
        with pytest.raises(StudioError, match=fault):
            desk.batch(expect=[column])


def test_a_budget_holds_over_rows_and_commands(desk, server):
    desk.use([ASK, node("b", "agent")])
    for _ in range(2):
        totals = desk.run(budget=Budget(tokens=25), concurrency=1)
        assert (totals.done, totals.usage.calls, len(server.requests)) == (1, 3, 3)
        assert "token budget of 25" in desk.last.runner.over_budget
    assert (desk.run().usage.calls, len(server.requests)) == (4, 4)


def test_the_lock_holds_for_another_run_store_and_leaves_no_file(desk, monkeypatch):
    with desk.batch().results.locked():
        shutil.copytree(run_store().backend.folder.parent, other := desk.folder / "other-home")
        monkeypatch.setenv("STUDIO_HOME", str(other))
        with pytest.raises(StudioError, match="another batch is writing"):
            desk.run()
    assert (desk.run().done, list(desk.folder.glob(".out*"))) == (2, [])


def test_pruning_takes_whole_batches_oldest_first(desk):
    desk.run()
    desk.out = desk.folder / "later.jsonl"
    desk.run()
    assert (run_store().prune(keep=2), run_store().prune(keep=1)) == (0, 2)
    assert all(run_store().has(line["run"]) for line in desk.lines())


def test_results_of_version_1_are_taken_up_and_a_newer_version_is_left_alone(desk, server):
    desk.rows("0", "1", "2", "3")
    group = f"batch-{digest(str(desk.out.resolve()))[:8]}-20260101-000000-000abcd"
    for n in "12":  # The second was interrupted before its line was written.
        with run_store().group(RunSummary(group)):
            asyncio.run(new_run(desk.document, {"n": n}, journal=f"{group}.{n}-1").execute())
    old = [
        {"row": int(n), "status": "done", "output": {"text": "old"}, "run": f"{group}.{n}-1", "input": {"n": n}}
        for n in "13"
    ]
    desk.out.write_text("".join(json.dumps(line) + "\n" for line in old))
    assert (desk.run().done, len(server.requests)) == (4, 3)
    assert desk.lines()[3] == {**old[1], "row": 4} and "unknown graph" in desk.last.notices[0]
    desk.out.write_text(newer := '{"row": 1, "status": "done", "version": 4}\n')
    with pytest.raises(StudioError, match="newer"):
        desk.run()
    assert desk.out.read_text() == newer


def test_a_call_whose_effect_is_unknown_is_not_repeated_by_any_later_batch(desk):
    code = (
        "def pay(state):\n    with open(__file__ + '.paid', 'a') as f:\n        f.write('x')\n    raise TimeoutError\n"
    )
    desk.rows("1")
    desk.use([node("pay", "function", call="f.py:pay", side_effects=True)])
    for comment in ("", "", "# mended\n"):
        (desk.folder / "f.py").write_text(code + comment)
        assert desk.run().failed == 1
    assert (desk.folder / "f.py.paid").read_text() == "x"


def test_an_edited_row_reuses_the_calls_that_its_edit_does_not_reach(desk, server):
    desk.use([ASK], edges=[{"from": "ENTRY", "to": "a", "keys": ["n"]}, {"from": "a", "to": "EXIT"}])
    desk.rows("1,x", "2,x", header="n,note")
    desk.run()
    desk.rows("3,y", "2,y", "1,y", header="n,note")
    assert (desk.run().kept, len(server.requests)) == (0, 3)


def test_only_the_rows_whose_files_have_changed_run_again(desk):
    code = "import pathlib\ndef run(state):\n    return {'v': (pathlib.Path(__file__).parent / state['n']).read_text()}"
    desk.use([node("f", "function", code=code)])
    for second, kept in (("a", 0), ("a", 2), ("b", 1)):
        (desk.folder / "1").write_text("a")
        (desk.folder / "2").write_text(second)
        assert (desk.run().kept, [line["output"]["v"] for line in desk.lines()]) == (kept, ["a", second])
    assert desk.last.runner.kept_words.startswith("kept 1 result, the oldest from 20")


def test_a_file_that_the_code_keeps_in_memory_counts_for_every_row(desk):
    source = "import functools, os\n@functools.cache\ndef rate():\n"
    source += "    return open(os.path.join(os.path.dirname(__file__), 'r.txt')).read()\n"
    (desk.folder / "f.py").write_text(source + "def f(state):\n    return {'v': rate()}")
    desk.use([node("f", "function", call="f.py:f")])
    for rate in "12":
        (desk.folder / "r.txt").write_text(rate)
        desk.run(concurrency=1)
        assert [line["output"]["v"] for line in desk.lines()] == [rate, rate]


def test_what_the_rows_themselves_write_changes_nothing(desk):
    code = "import os\ndef f(state):\n    os.listdir(out := os.path.dirname(__file__) + '/o')\n"
    (desk.folder / "f.py").write_text(code + "    if state['n'] == '2':\n        open(out + '/x', 'w')")
    (desk.folder / "o").mkdir()
    desk.use([node("f", "function", call="f.py:f")])
    assert [desk.run(concurrency=1).kept for _ in range(2)] == [0, 2]


def test_other_answers_are_taken_up_without_paying(desk, server):
    desk.use([ASK, node("ok", "barrier")])
    for answer in ("no", "yes"):
        desk.run(answers={"ok": [answer]})
        assert [line["output"]["answer"] for line in desk.lines()] == [answer] * 2
    assert (desk.run().kept, len(server.requests)) == (2, 2)


def test_a_batch_keeps_the_code_that_it_began_with(desk):
    (file := desk.folder / "f.py").write_text("def f(state):\n    return {'v': 1}")
    desk.use([node("f", "function", call="f.py:f")])
    batch = desk.batch()
    file.write_text("def f(state):\n    return {'v': 2}")
    asyncio.run(batch.execute())
    assert [line["output"]["v"] for line in desk.lines()] == [1, 1]
    assert (desk.run().kept, desk.lines()[0]["output"]["v"]) == (0, 2)


def test_a_row_that_has_acted_is_asked_about_even_when_its_run_is_gone(desk):
    pay = node("pay", "function", code="def run(state):\n    pass", side_effects=True)
    desk.use([pay])
    desk.run()
    run_store().prune()
    desk.use([pay, calc("last", v="1")])
    assert [desk.run().failed, desk.run().failed, desk.run(again=True).failed] == [2, 2, 0]


def test_documents_count_also_where_a_var_names_them(desk):
    docs = {"type": "knowledge", "paths": ["${DOCS}"]}
    find = node("find", "retrieve", knowledge={"$shared": "docs"}, query="warranty")
    desk.use([find], resources={"docs": docs}, vars={"DOCS": "terms.md"})
    for years in ("two", "five"):
        (desk.folder / "terms.md").write_text(f"The warranty lasts {years} years.")
        assert [desk.run().kept for _ in range(2)] == [0, 2] and years in str(desk.lines()[0]["output"])
