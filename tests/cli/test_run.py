import json
import os
import pty
import subprocess
import zlib
from contextlib import closing
from sqlite3 import connect

import pytest

from studio.runs.origin import Origin
from studio.runs.stores import run_store
from studio.store.words import words_in
from tests.support.command import FILE
from tests.support.graphs import box, graph, node, put
from tests.support.model_server import Stream


def test_standard_output_carries_only_the_result(studio):
    studio.write("f.py", "import os\ndef f(state):\n    print('noise')\n    os.system('echo more')\n")
    studio.write(FILE, graph([node("f", "function", call="f.py:f")]))
    studio.write("in.json", {"a": 1, "b": 1})
    assert studio("run", FILE, "--input", "@in.json", "--set", "b=x=y").json == {"a": 1, "b": "x=y"}
    assert "noise" in studio.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["rnu"], "did you mean 'run'"),
        (["run", "absent.json"], "absent.json"),
        (["run", FILE, "--input", "hello"], "--set KEY=TEXT"),
        (["run", FILE, "--input", "[1]"], "must be a JSON object"),
        (["run", FILE, "--set", "x"], "NAME=TEXT"),
        (["run", FILE, "--events", "no/such/folder"], "cannot write"),
        (["run", FILE, "--model", "ghost"], "ghost"),
        (["run", FILE, "--events", FILE], "would overwrite"),
        (["resume"], "no unfinished run"),
        (["runs", "show", "../x"], "no stored run"),
    ],
)
def test_bad_usage_names_its_cause_and_runs_nothing(studio, studio_home, words, said):
    studio.write(FILE, graph([put("p")]))
    assert said in studio(*words, status=2).stderr
    assert not list(studio_home.rglob("*.sqlite"))


def test_text_and_paths_beyond_ascii_work_in_any_locale(studio):
    studio.environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    studio.write("评.graph.json", graph([put("评审", word="✓")]))
    studio.write("é.graph.json", graph([node("m", "graph", source={"type": "file", "path": "评.graph.json"})]))
    assert studio("run", "é.graph.json", "--set", "city=Genève").json == {"city": "Genève", "word": "✓"}


def test_a_containers_log_level_quiets_its_nodes(studio):
    studio.write(FILE, graph([box("quiet", "graph", [put("p")], log_level="error"), box("loud", "graph", [put("p")])]))
    said = studio("run", FILE).stderr
    assert ("g>quiet>p" in said, "g>loud>p" in said) == (False, True)


def test_a_terminal_shows_streaming_text_and_takes_an_answer(studio, server):
    server.script = [Stream(["high \x1b]0;title\x07", "tide", "."], delay=0.3)]
    ask = node("ask", "barrier", prompt="Ship?", choices=["approve", "reject"], edit=["message"])
    studio.write(FILE, graph([node("a", "agent"), ask]))
    studio.environment["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    process = studio.start("run", FILE, stdin=theirs, stderr=theirs)
    screen = b""
    for prompt, typed in ((b"keeps it) > ", b"low\n"), (b"reject > ", b"2\n")):
        while prompt not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, typed)
    assert json.loads(process.communicate()[0]) == {"message": "low", "answer": "reject"}
    assert b"high" in screen.partition(b"Ship?")[0]
    assert b"\x1b]0;" not in screen
    os.close(ours)
    os.close(theirs)


def test_no_secret_reaches_the_store_the_events_or_the_terminal(studio, server, studio_home):
    secrets = ["from-env-1234567", "from-var-1234567"]
    studio.environment["MY_KEY"] = secrets[0]
    server.script = [f"I saw {secrets[0]} and {secrets[1]}"]
    model = {"type": "openai", "model_name": "m", "base_url": server.url, "api_key_env": "MY_KEY"}
    model["headers"] = {"X-Team": "${TEAM}"}
    studio.write(FILE, graph([node("a", "agent", model={"$shared": "m"})], resources={"m": model}))
    studio("run", FILE, "--var", f"TEAM={secrets[1]}", "--events", "events.jsonl", stdin=subprocess.DEVNULL)
    with closing(connect(studio_home / "runs" / "runs.db")) as store:
        blobs = store.execute("SELECT data FROM log UNION ALL SELECT about FROM entries").fetchall()
        ((words,),) = store.execute("SELECT text FROM words")
    assert [secret for secret in secrets if words_in(secret)[-1] in words.split()] == []
    everything = "".join(zlib.decompress(blob).decode() for (blob,) in blobs)
    everything += studio.stdout + studio.stderr + studio.read("events.jsonl")
    assert server.headers[0]["X-Team"] == secrets[1]
    assert [secret for secret in secrets if secret in everything] == []


def test_check_lists_what_a_run_would_use_even_through_vars(studio):
    studio.write("f.py", "def f(state): pass")
    model = {"type": "openai", "model_name": "m", "base_url": "https://${HOST}/v1", "api_key": "${MY_KEY}"}
    nodes = [node("a", "agent", model={"$shared": "m"}), node("f", "function", call="f.py:f")]
    studio.write(FILE, graph(nodes, resources={"m": model}, vars={"HOST": "models.example"}))
    said = studio("check", FILE).stdout
    assert [word for word in ("f.py:f", "models.example", "MY_KEY") if word not in said] == []


def test_explain_says_what_each_value_beat(studio):
    rules = [{"mode": "override", "set": {"instructions": "forced"}}]
    studio.write(FILE, graph([node("a", "agent", instructions="own")], rules=rules))
    assert '"forced"  rule 1 (beats this node)' in studio("explain", FILE).stdout


def test_version_and_completion(studio):
    assert studio("--version").stdout.startswith("Agent Graph Studio 0.")
    assert "complete" in studio("completion", "bash").stdout
    studio.environment |= {"_ARGCOMPLETE": "1", "COMP_LINE": "studio run --dry", "COMP_POINT": "16"}
    studio.environment["_ARGCOMPLETE_STDOUT_FILENAME"] = "completed"
    assert studio().read("completed").strip() == "--dry-run"


@pytest.mark.parametrize(("source", "said"), [("def sumary(s): pass", "did you mean 'sumary'"), ("\ndef (", "line 2")])
def test_a_function_that_cannot_exist_is_found_before_anything_runs(studio, source, said):
    studio.write("f.py", source)
    studio.write(FILE, graph([node("f", "function", call="f.py:summary")]))
    assert said in studio("run", FILE, status=2).stderr


def test_a_literal_key_in_a_module_is_neither_stored_nor_shown(studio):
    resources = {"m": {"api_key": "sk-0123456789", "type": "openai", "model_name": "m"}}
    studio.write("m.json", graph([node("a", "set")], resources=resources))
    studio.write(FILE, graph([node("sub", "graph", source={"type": "file", "path": "m.json"}, resources=resources)]))
    assert "sk-0123" not in studio("explain", FILE).stdout
    studio("run", FILE)
    stored = Origin.load(run_store(), next(run_store().find()).id)
    assert [list(module["resources"]["m"]) for module in stored.sources.values()] == [["type", "model_name"]]
