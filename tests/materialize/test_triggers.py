"""Triggers as they are written: their faults, their times, and what else knows of them."""

import json
import random
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import studio
from studio.base.schedules import next_time
from studio.base.triggers import ANY_TEXT, Trigger
from studio.document.document import Document
from studio.edits.fields import rename_field
from studio.edits.paths import relocate
from studio.materialize.build import materialize
from studio.user.needs import needs_of
from studio.user.triggers import trigger_problems
from tests.support.command import FILE, Command
from tests.support.graphs import graph, node, put

OSLO = ZoneInfo("Europe/Oslo")
INBOX = {"folder": "inbox", "create": True}


def planned(folder, *triggers, nodes=None, **root):
    root = {"id": "x", "inputs": {"doc": "file"} if any("folder" in each for each in triggers) else None, **root}
    data = graph(nodes or [put("a", n=1)], triggers=list(triggers), **{k: v for k, v in root.items() if v})
    return materialize(Document(data, folder / FILE))


def said(plan):
    return "\n".join(each.message for each in (*plan.errors, *trigger_problems(plan)))


@pytest.mark.parametrize(
    ("trigger", "root", "words"),
    [
        ({"schedule": "61 7 * * *"}, {}, "'61 7 * * *' is wrong (bad minute)"),
        ({"schedule": "every day"}, {}, "such as 0 7 * * 1-5"),
        ({"schedule": "0 0 30 2 *"}, {}, "'0 0 30 2 *' is wrong"),
        ({"schedule": "0 7 * * *", "timezone": "Oslo"}, {}, "did you mean 'Europe/Oslo'"),
        ({"schedule": "0 7 * * *", "timezone": "../x"}, {}, "no time zone '../x'"),
        ({"schedule": "0 7 * * *", "every": 5}, {}, "give one of"),
        ({}, {}, "give one of"),
        ({"every": 0}, {}, "every"),
        ({"every": 5, "pattern": "*"}, {}, "'pattern' goes only with 'folder'"),
        ({"shedule": "0 7 * * *"}, {}, "did you mean 'schedule'"),
        ({"every": "${SLOW}"}, {}, "'SLOW' is not defined"),
        ({"every": 5}, {"inputs": {"topic": "string"}}, "no value for the input 'topic'"),
        ({"every": 5, "input": {"topik": "x"}}, {"inputs": {"topic": "string"}}, "did you mean 'topic'"),
        ({"every": 5, "input": {"n": "x"}}, {"inputs": {"n": "integer"}}, "integer"),
        ({"every": 5, "input": {"doc": "gone.pdf"}}, {"inputs": {"doc": "file"}}, "gone.pdf"),
        ({"folder": "inbx"}, {}, "there is no folder"),
        ({**INBOX, "into": "dok"}, {}, "did you mean 'doc'"),
        ({**INBOX, "pattern": "../*"}, {}, "no pattern within the folder"),
        (INBOX, {"inputs": {"a": "file", "b": "file"}}, "say with 'into'"),
        (INBOX, {"inputs": {"a": "string"}}, "no input takes the file"),
        (INBOX, {"id": None}, "needs an 'id'"),
    ],
)
def test_a_fault_is_named(tmp_path, trigger, root, words):
    assert words in said(planned(tmp_path, trigger, **root))


def test_triggers_as_people_type_them(tmp_path):
    typed = [{"schedule": " 0  7 ? * mon-fri ", "timezone": "america/new york"}, {"schedule": "@Daily"}]
    plan = planned(tmp_path, *typed, {"every": "${PAUSE}"}, vars={"PAUSE": "5400"})
    assert [str(each) for each in plan.triggers] == [
        "at 07:00 on Monday through Friday (america/new york)",
        "at 00:00 every day",
        "every 90 minutes",
    ]


def test_a_time_of_day_comes_once_a_day_when_the_clocks_change():
    def after(*moment, fold=0):
        time = next_time("30 2 * * *", "Europe/Oslo", datetime(*moment, tzinfo=OSLO, fold=fold).timestamp())
        return f"{datetime.fromtimestamp(time, OSLO):%d %H:%M %z}"

    assert after(2026, 3, 28, 12) == "29 03:00 +0200"
    assert after(2026, 10, 24, 12) == "25 02:30 +0200"
    assert after(2026, 10, 25, 2, 30) == after(2026, 10, 25, 2, 10, fold=1) == "26 02:30 +0100"


def test_which_names_are_taken():
    names = ["a.PDF", "b.txt", "s/c.pdf", ".a.pdf", "~$a.pdf", "a.pdf.part", "a.crdownload", ".git/d.pdf", "Thumbs.db"]

    def taken(pattern):
        return list(filter(Trigger(1, folder=Path(), pattern=pattern).takes, names))

    assert taken("*") == taken("*.pdf, *.TXT") == ["a.PDF", "b.txt"]
    assert taken("**/*.pdf") == ["a.PDF", "s/c.pdf"]


def test_a_name_with_open_parts_is_taken_if_any_filling_is():
    chance = random.Random(1)
    for _ in range(3000):
        pattern, shape = ("".join(chance.choices(signs, k=chance.randint(1, 4))) for signs in ("ab*?", "ab*"))
        trigger = Trigger(1, folder=Path(), pattern=pattern)
        filled = shape.replace("*", "".join(chance.choices("ab", k=chance.randint(1, 2))))
        assert trigger.takes(shape.replace("*", ANY_TEXT)) or not trigger.takes(filled), (pattern, shape)


@pytest.mark.parametrize(
    ("folder", "path", "pattern", "feeds"),
    [
        ("inbox", "{doc}.txt", "*", True),
        ("inbox", "{doc}", "*.pdf", True),
        (".", "inbox/log.csv", "*.csv", True),
        ("inbox/done", "{doc}.txt", "**/*.txt", True),
        ("inbox/done", "{doc}.txt", "*.txt", False),
        ("inbox", "{doc}.txt", "*.pdf", False),
        ("out", "{doc}", "*", False),
    ],
)
def test_a_graph_may_not_write_what_its_trigger_takes(tmp_path, folder, path, pattern, feeds):
    writer = node("w", "write_file", folder=folder, path=path, content="x")
    assert ("without end" in said(planned(tmp_path, {**INBOX, "pattern": pattern}, nodes=[writer]))) == feeds


@pytest.mark.parametrize("read_only", [True, False])
def test_file_tools_may_only_read_a_watched_folder(tmp_path, read_only):
    tools = {"f": {"type": "files", "workspace": ".", "read_only": read_only}}
    plan = planned(tmp_path, INBOX, nodes=[node("a", "agent", tools=[{"$shared": "f"}])], resources=tools)
    assert ("without end" in said(plan)) != read_only


def test_trust_covers_what_triggers_use(tmp_path):
    plan = planned(tmp_path, INBOX, {"every": 60, "input": {"doc": "a.pdf"}})
    needs = {(need.kind, need.name) for need in needs_of(plan)}
    assert needs > {
        ("folder", str(tmp_path / "inbox")),
        ("folder", str(tmp_path / "a.pdf")),
        ("trigger", "every minute"),
    }


def test_triggers_follow_a_renamed_field_and_a_moved_file(tmp_path):
    triggers = [{"folder": "../inbox", "into": "doc"}, {"every": 9, "input": {"doc": "a.pdf"}}]
    document = Document(
        graph([put("a", n="{doc}")], id="x", inputs={"doc": "file"}, triggers=triggers), tmp_path / FILE
    )
    (renamed,) = rename_field(materialize(document), lambda _: document, "doc", "bill").documents.values()
    assert renamed.data["triggers"] == [
        {"folder": "../inbox", "into": "bill"},
        {"every": 9, "input": {"bill": "a.pdf"}},
    ]
    assert relocate(document, tmp_path / "deeper" / FILE).data["triggers"][0]["folder"] == "../../inbox"


def test_python_the_export_and_the_diff_know_triggers(tmp_path):
    command, triggers = Command(tmp_path), [{"schedule": "0 7 * * *", "input": {"message": "Go"}}]
    command.write(FILE, graph([put("a", n=1)], triggers=triggers))
    command.write("later.json", json.dumps(graph([put("a", n=1)], triggers=triggers)).replace("0 7", "0 8"))
    assert "0 8 * * *" in command("diff", FILE, "later.json", status=1).stdout
    command("export", FILE, "-o", "g.py")
    assert "triggers=" in command.read("g.py")
    built = studio.RootGraph("g", [], [("ENTRY", "EXIT")], triggers=triggers)
    built.save(tmp_path / "built.json")
    assert json.loads(command.read("built.json"))["triggers"] == triggers
