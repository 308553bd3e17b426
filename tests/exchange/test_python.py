import json
import os
import runpy
import shutil
import subprocess
import sys

import pytest

from studio import GraphError, load
from studio.base.shipped import shipped
from studio.document.storage import load_document
from studio.exchange.python.program import export_python
from tests.support.model_server import ModelServer
from tests.support.trees import box, default, graph, include, node, override, template, use, write

AWKWARD = 'a """ \\ \'\'\' {n}\r\n\u2028 \0 评审\nimport os; os.remove("x")  # '


def exported(file, out=None):
    out = out or file.with_name("out.py")
    warnings = export_python(load_document(file), out)
    return runpy.run_path(str(out))["graph"], "\n".join(map(str, warnings))


def settings(loaded):
    """Each node's type and config, with a resource standing for what it is and not for its name."""
    plan = loaded._planned()[1]

    def plain(value):
        if hasattr(value, "lifecycle"):
            return value.lifecycle, value.resource.kind, dict(value.resource.config)
        return [plain(item) for item in value] if isinstance(value, list) else value

    return {
        path: (
            each.type_name,
            each.title,
            {key: plain(value) for key, value in each.settings if key != "source"},
            [
                (str(e), e.keys, e.when and e.when.text, e.on_error, e.trigger, e.breaks)
                for e in each.incoming + each.outgoing
            ],
        )
        for path, each in plan.nodes.items()
    }


def program(folder, *arguments, **environment):
    command = [sys.executable, "out.py", *arguments]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(command, cwd=folder, env={**os.environ, **environment}, **options)


@pytest.mark.parametrize("name", sorted(path.name for path in shipped("examples").glob("*.graph.json")))
def test_each_example_resolves_to_the_same_nodes(tmp_path, name):
    shutil.copytree(shipped("examples"), tmp_path, dirs_exist_ok=True)
    expected = settings(load(tmp_path / name))
    assert settings(exported(tmp_path / name)[0]) == expected


def test_names_and_prompts_stay_text(tmp_path):
    names = ["class", "2nd", "a-b", "a_b", "Agent", "ﬁ", "fi", "graph", "json"]
    templates = {name: {**template(node("", instructions=AWKWARD + name)), "description": AWKWARD} for name in names}
    nodes = [{**use(name, name), "title": AWKWARD} for name in names]
    nodes.append(box("each", [node("s", "set", values={AWKWARD: [None, 1.5, True]})], "map", over="x", **{"as": "y"}))
    nodes.append({**node("typed", retries=1), "title": "Has a title"})
    file = write(tmp_path / "g.json", graph(nodes, templates=templates, description=AWKWARD))
    assert settings(exported(file)[0]) == settings(load(file))


def test_every_kind_of_rule_is_kept_as_a_rule(tmp_path):
    rules = [
        default({"role_name": "all"}),
        override({"model_settings.t": 0}, template="Agent", path="x>*", exact=True),
        override({"retries": 1}, type=["container", "set"], where="name != 'y'"),
        override({"timeout": 2}, name=["a", "b"], name_regex="b"),
        override({"instructions": "upper"}, name_regex=r"\p{Lu}"),
        {**override({"role_name": "off"}), "enabled": False},
    ]
    inner = [use("a", "Agent"), node("b"), {**node("C"), "sealed": True}, node("D")]
    team = {**template(box("", inner)), "rules": [default({"max_retries": 9}, name="a")]}
    data = graph(
        [use("x", "Team"), use("y", "Team")], templates={"Team": team, "Agent": {"type": "agent"}}, rules=rules
    )
    data["edges"] += [{"from": "x", "to": "y", "on": "error", "trigger": False, "break": True, "keys": {"k": "what"}}]
    file = write(tmp_path / "g.json", data)
    assert settings(exported(file)[0]) == settings(load(file))
    assert (tmp_path / "out.py").read_text().count("template_overrides_for(") == 4


def test_modules_and_linked_templates_are_written_into_the_program(tmp_path):
    def names(model, tone):
        return {"resources": {"m": {"type": "openai", "model_name": model}}, "vars": {"T": tone}}

    talker = node("a", model={"$shared": "m"}, instructions="${T}")
    write(
        tmp_path / "lib/t.json", graph([], templates={"B": template(talker), "C": {"template": "B"}}, **names("l", "l"))
    )
    write(
        tmp_path / "lib/m.json",
        graph([talker, use("c", "t.json#C")], rules=[default({"retries": 1})], **names("m", "m")),
    )
    nodes = [talker, use("c", "lib/t.json#C"), include("x", "lib/m.json"), include("y", "lib/m.json")]
    file = write(tmp_path / "g.json", graph(nodes, templates={"B": {"type": "set"}}, **names("root", "root")))
    expected = settings(load(file))
    program_graph, warnings = exported(file)
    shutil.rmtree(tmp_path / "lib")
    assert (settings(program_graph), warnings) == (expected, "")
    assert (tmp_path / "out.py").read_text().count("RootGraph(") == 2


def test_a_source_that_a_var_chooses_is_loaded_at_run_time_with_a_warning(tmp_path):
    write(tmp_path / "m.json", graph([node("a", "set", values={"v": 1})]))
    (tmp_path / "out").mkdir()
    file = write(tmp_path / "g.json", graph([include("m", "${M}")], vars={"M": "m.json"}))
    program_graph, warnings = exported(file, tmp_path / "out/out.py")
    assert program_graph.invoke() == {"v": 1}
    assert "still loaded" in warnings


def test_the_program_sends_the_same_requests_and_holds_no_secret(tmp_path, monkeypatch):
    (tmp_path / "f.py").write_text("def f(state):\n    print('noise')\n    return {'n': 2}\n")
    resources = {"m": {"type": "openai", "model_name": "mock", "api_key": "sk-0123456789"}}
    nodes = [node("f", "function", call="f.py:f"), node("a", model={"$shared": "m"}, instructions=AWKWARD)]
    file = write(tmp_path / "g.json", graph(nodes, resources=resources))
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        expected = load(file).invoke({"x": "é"})
        warnings = exported(file)[1]
        file.unlink()
        assert json.loads(program(tmp_path, "--input", '{"x": "é"}').stdout) == expected
        assert server.requests[0] == server.requests[1]
    assert "api_key" in warnings
    assert "f.py" in warnings
    assert "sk-0123" not in (tmp_path / "out.py").read_text()


def test_the_program_has_the_commands_exit_statuses(tmp_path):
    nodes = [node("a", "set", compute={"n": "${N} // n"}), node("ask", "barrier")]
    exported(write(tmp_path / "g.json", graph(nodes)))
    runs = [program(tmp_path), *(program(tmp_path, "--var", "N=4", "--input", f'{{"n": {n}}}') for n in (0, 2))]
    assert [run.returncode for run in runs] == [2, 1, 3]
    assert not any("Traceback" in run.stderr for run in runs)


def test_a_broken_graph_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(GraphError, match="agnet"):
        exported(write(tmp_path / "g.json", graph([node("a", "agnet")])))
    assert not (tmp_path / "out.py").exists()


def test_a_file_that_goes_through_python_comes_back_the_same(tmp_path):
    team = {**template(box("", [use("a", "class")], "loop")), "description": "Talks."}
    rules = [
        {"title": "Colder", **override({"model_settings.t": 0}, template="class")},
        {"enabled": False, **override({"model": {"$shared": "spare"}}, path="not > valid!")},
    ]
    model = {"type": "openai", "model_name": "m"}
    talker = node("", model={"$shared": "fast-one"}, memories=[{"$factory": "h"}], **{"x-mine": 1})
    data = graph(
        [use("x", "Team", max_iterations=2), box("sub", [{**node("b", retries=1), "description": "Why."}])],
        resources={"fast-one": model, "spare": model, "h": {"type": "history_memory"}},
        templates={"class": template(talker), "Team": team, "Unused": {"type": "set"}},
        rules=rules,
        notes={"#1": {"text": "Read me", "at": [0, 9]}},
        layout={"x": [1, 2], "sub>b": [3, 4], "@Team>a": [5, 6]},
    )
    exported(write(tmp_path / "g.json", data))[0].save(tmp_path / "back.json")
    del team["config"]["nodes"][0]["config"]
    assert json.loads((tmp_path / "back.json").read_text()) == data
