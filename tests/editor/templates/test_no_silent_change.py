"""An edit of structure leaves a graph doing what it did, or says what changed."""

import random
from contextlib import suppress

import pytest

from studio import edits
from studio.base.problems import Place, StudioError
from studio.document.storage import save_document
from studio.editor.runs.breakpoints import Mark
from studio.editor.templates import pasting, renaming, structure
from studio.editor.templates.consequences import apply_and_tell
from studio.sdk.registry import plain_container
from tests.support.documents import result_of
from tests.support.editor import press, pump
from tests.support.graphs import box, node, wires
from tests.support.running import tab


def step(tag):
    """The list that it adds to shows both the order of a run and the value that a rule may set."""
    return node(f"n{tag}", "set", append={"log": f"[{tag}, level]"}, attributes={"level": 0}, timeout=100 + tag)


def rule(level, **select):
    return {"mode": "override", "select": select, "set": {"attributes.level": level}}


def nested():
    inner = box("inner", "graph", [step(3), step(4)])
    nodes = [
        step(1),
        box("outer", "graph", [step(2), inner]),
        box("again", "loop", [step(5)], max_iterations=2),
        step(6),
    ]
    rules = [rule(1, path="outer > *", exact=True, type="set"), rule(2, name="n3"), rule(3, path="again", type="set")]
    return {"nodes": nodes, "edges": wires("ENTRY n1 outer again n6 EXIT"), "rules": rules}


def by_tag(session):
    return {each.config["timeout"]: each for each in session.fresh_plan().nodes.values() if not each.body}


def behaviour(window, session):
    nodes = by_tag(session)
    stops = {tag for tag, each in nodes.items() if each.path in session.overlay.breakpoints}
    return {tag: each.config for tag, each in nodes.items()}, stops, result_of(session.document)


def hear(window):
    heard = []
    window.workspace.notified.connect(lambda text, _: heard.append(text))
    return heard


def edit_at_random(window, session, chance, folder, number):
    workspace = window.workspace
    chosen = chance.choice([each for each in session.plan.nodes.values() if each.place.file == session.path])
    session.reveal(chosen.path)
    match chance.choice(["rename", "group", "group", "ungroup", "extract", "paste"]):
        case "rename":
            renaming.rename(workspace, session, chosen.place, chance.choice([f"name{number}", "outer", "n3"]))
        case "group":
            following = [edge.target for edge in chosen.outgoing if edge.target in session.container.body.nodes]
            session.select([chosen.name, *following[: chance.randrange(2)]])
            structure.group(workspace, session, plain_container())
        case "ungroup":
            structure.ungroup(workspace, session)
        case "extract":
            document, module = edits.extract_module(
                session.document, chosen.place.declaration, folder / f"m{number}.graph.json"
            )
            save_document(module)
            apply_and_tell(workspace, session, "Extract", document)
        case "paste":
            paste_elsewhere(window, session, chosen)


def paste_elsewhere(window, session, chosen):
    scope, container = session.scope.declaration, session.container.path
    fragment = pasting.copied(session, session.document, scope, [chosen.name], [], container)
    other = window.workspace.new()
    fragment = edits.parse_fragment(edits.dump_fragment(fragment))
    pasting.paste(other, other.document, "", fragment, None, other.plan.root.path, "Paste", lambda _: None)
    originals = by_tag(session)
    assert by_tag(other) and all(each.config == originals[tag].config for tag, each in by_tag(other).items())
    assert len(other.undo_stack.done) == 1
    window.workspace.discard(other)


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_edits_keeps_settings_breakpoints_and_result_or_says_so(window, open_graph, tmp_path, seed):
    session, chance, heard = open_graph(**nested()), random.Random(seed), hear(window)
    marks = [
        Mark.at("demo>outer>inner>n4"),
        Mark.at("demo>n6"),
        Mark(select={"path": "outer > n2"}),
        Mark(select={"name": "n5"}),
    ]
    tab(window).breakpoints.replace_all(marks)
    unchanged = 0
    for number in range(14):
        before = behaviour(window, session)
        heard.clear()
        with suppress(StudioError):
            edit_at_random(window, session, chance, tmp_path, number)
        after, told = behaviour(window, session), " ".join(heard)
        assert before[1] <= after[1]
        assert before[1] == after[1] or "breakpoint" in told
        assert before[0] == after[0] or "Rule" in told or "This changes" in told
        assert before[2] == after[2] or before[0] != after[0] or "now run once" in told
        unchanged += before == after
    assert unchanged > 5


def test_a_breakpoint_follows_a_grouping_and_its_undoing(window, open_graph):
    session = open_graph(**nested())
    tab(window).breakpoints.replace_all([Mark.at("demo>n1")])
    session.select(["n1"])
    structure.group(window.workspace, session, plain_container())
    assert session.overlay.breakpoints == {"demo>group>n1"}
    session.undo()
    assert tab(window).breakpoints.marks == [Mark.at("demo>n1")]


def test_a_paste_brings_the_resource_that_a_rule_gave(window, open_graph):
    ruled = {"mode": "default", "select": {"type": "agent"}, "set": {"model": {"$shared": "big"}}}
    resources = {"big": {"type": "openai", "model_name": "big"}}
    session = open_graph(nodes=[box("l", "loop", [node("a", "agent")])], rules=[ruled], resources=resources)
    heard = hear(window)
    session.select(["l"])
    window.focus_canvas()
    press("Ctrl+C", "Ctrl+N", "Ctrl+V")
    other = window.workspace.current
    assert other.plan.nodes["untitled>l>a"].settings.model.resource.config["model_name"] == "big"
    assert heard == ["The copy keeps what rules gave the original: model of l › a."]


@pytest.mark.parametrize(("key", "effect"), [("@Step", "breaks"), ("n1", "attributes.level of part › other")])
def test_a_rename_warns_of_another_open_file_that_names_it(window, open_graph, key, effect):
    module = open_graph(
        "lib.graph.json", nodes=[step(1)], edges=wires("ENTRY n1 EXIT"), templates={"Step": {"type": "set"}}
    )
    users = [
        node("part", "graph", source={"type": "file", "path": "lib.graph.json"}),
        {"name": "s", "template": "lib.graph.json#Step"},
    ]
    open_graph(nodes=users, edges=wires("ENTRY part s EXIT"), rules=[rule(1, name="n1")])
    window.workspace.activate(module)
    pump()
    heard = hear(window)
    renaming.rename(window.workspace, module, Place(module.path, key), "other")
    assert "demo.graph.json uses this file" in heard[-1] and effect in heard[-1]
