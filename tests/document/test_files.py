import contextlib
import copy
import difflib
import json
import os
import random

import pytest

from studio import edits
from studio.base.problems import GraphError, Place, StudioError
from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.document.spec import EdgeSpec, GraphSpec, read_spec
from studio.document.storage import dump_document, load_document, parse_document, save_document
from studio.materialize.build import materialize
from tests.support.documents import box, calc, document, in_a_row

RULE = {"mode": "override", "select": {"name": "a"}, "set": {"retries": 1}}
TEAM = {"type": "loop", "config": box("", [calc("a", x="1"), {"name": "b", "type": "set"}], kind="loop")["config"]}
SAMPLE = in_a_row(
    {"name": "one", "template": "Team"},
    calc("two", y="2"),
    templates={"Team": TEAM},
    vars={"V": 1},
    layout={"two": [1, 2]},
)


def test_saving_keeps_order_and_whatever_is_not_understood(tmp_path):
    text = """{"x-z": [1], "nodes": [{"config": {"nodes": 5, "retries": 0}, "type": "mystery", "name": "m", "x-a": {}}],
               "name": "评审", "format": 1}"""
    saved = save_document(parse_document(text), tmp_path / "g.graph.json")
    assert json.dumps(load_document(saved.path).data) == json.dumps(json.loads(text))
    assert "评审" in saved.path.read_text(encoding="utf-8")


def test_each_position_has_a_line_of_its_own():
    text = dump_document(edits.move_nodes(SAMPLE, {"one": (3, 4), "@Team>a": (5.2, 6)}))
    assert '    "two": [1, 2],\n    "one": [3, 4],\n    "@Team>a": [5, 6]\n' in text


@pytest.mark.parametrize("edit", [
    lambda d: edits.set_config(d, "two", "compute", {"y": "3" * 500, "z": "1"}),
    lambda d: edits.set_config(d, "two", "retries", 2),
    lambda d: edits.set_config(d, "one", "max_iterations", 2),
    lambda d: edits.set_config(d, "@Team>b", "retries", 2),
    lambda d: edits.set_config(d, "@Team", "until", "x"),
    lambda d: edits.set_config(d, "two", "compute", {}),
    lambda d: edits.set_only_here(d, "one", "a", "retries", 2),
    lambda d: edits.add_rule(d, "", RULE),
    lambda d: edits.set_var(d, "", "W", 2),
    lambda d: edits.set_field(d, "one", "title", "First"),
    lambda d: edits.update_edge(d, "one", 2, {"keys": ["x"]}),
    lambda d: edits.move_nodes(d, {"one": (0, 0)}),
])  # fmt: skip
def test_one_change_touches_at_most_three_lines(edit):
    lines = difflib.ndiff(dump_document(SAMPLE).splitlines(), dump_document(edit(SAMPLE)).splitlines())
    assert 1 <= sum(line[0] in "+-" for line in lines) <= 3


def test_a_failed_save_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    path = save_document(SAMPLE, tmp_path / "g.graph.json").path
    before = path.read_bytes()

    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(StudioError, match="No space left"):
        save_document(document(), path)
    assert path.read_bytes() == before
    assert list(tmp_path.glob(".*.tmp")) == []


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_saving_follows_a_link_and_keeps_the_mode(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.write_text("{}")
    real.chmod(0o640)
    link.symlink_to(real)
    save_document(SAMPLE, link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert load_document(real).data == SAMPLE.data


def test_a_live_object_is_refused_by_its_place():
    with pytest.raises(GraphError, match="@Team>a, call"):
        dump_document(edits.set_config(SAMPLE, "@Team>a", "call", print))


SECRET = "sk-very-secret-0123456789"


@pytest.mark.parametrize("resource, kept", [
    ({"api_key": SECRET, "model_name": "m"}, '"model_name": "m"'),
    ({"headers": {"Authorization": f"Bearer {SECRET}"}}, "Bearer ${AUTHORIZATION}"),
    ({"env": {"GITHUB_TOKEN": SECRET, "HOME": "/h"}}, '"${GITHUB_TOKEN}", "HOME": "/h"'),
    ({"url": f"https://me:{SECRET}@example.test/v1"}, "me:${URL_PASSWORD}@example.test/v1"),
    ({"url": f"https://example.test/?v=2&api-key={SECRET}"}, "?v=2&api-key=${API_KEY}"),
    ({"args": ["--token", SECRET, f"--password={SECRET}", "x"]}, '"${TOKEN}", "--password=${PASSWORD}", "x"'),
    ({"api_key": f"${{KEY:-{SECRET}}}"}, '"${KEY}"'),
])  # fmt: skip
def test_a_literal_secret_is_never_written(resource, kept):
    graph = document([box("inner", [], resources={"r": {"type": "t", **resource}})], resources={"r": resource})
    text = dump_document(graph)
    assert SECRET not in text and kept in text
    assert {problem.place for problem in without_secrets(graph)[1]} == {
        Place(None, key, resource="r") for key in ("", "inner")
    }


def test_a_var_is_a_secret_only_if_it_is_used_as_one():
    graph = document(
        vars={"K": SECRET, "SORT_KEY": "name"}, resources={"r": {"api_key": "${K}", "api_key_env": "OTHER"}}
    )
    saved = parse_document(dump_document(graph))
    assert saved.vars() == {"SORT_KEY": "name"} and saved.resources() == graph.resources()


def test_letter_case_and_stray_spaces_are_tidied():
    graph = parse_document('{"nodes": [{"name": " a ", "type": "Set "}], "edges": [{"from": "entry", "to": "a "}]}')
    assert (graph.name, graph.type_of("a"), graph.edges()) == ("untitled", "set", [{"from": "ENTRY", "to": "a"}])


@pytest.mark.parametrize("text, cause", [
    ('{"format": 2}', "format 2, which is newer"), ('{"format": "one"}', "must be the number 1"),
    ("[]", "not a graph file"),
    ('{"nodes": {}}', "'nodes' must be a list"), ('{"nodes": [{"Name": "a"}]}', "node 1: 'name' is missing; is 'Name'"),
    ('{"templates": {"T": {"type": "loop", "config": {"edges": [{"from": "a"}]}}}}', "@T, edge 1: 'to' is missing"),
    ('{"nodes": [{"name": "a", "template": "T", "config": {"edges": [1]}}]}', "item 1"),
])  # fmt: skip
def test_an_unusable_tree_is_refused_by_its_place(text, cause):
    with pytest.raises(GraphError, match=cause):
        parse_document(text)


def test_a_spec_suggests_the_nearest_key_and_skips_extensions():
    assert read_spec(GraphSpec, {**SAMPLE.data, "x-mine": 1}, Place())[1] == []
    (problem,) = read_spec(EdgeSpec, {"from": "a", "to": "b", "wen": "x"}, Place(edge=0))[1]
    assert str(problem) == "edge 1: unknown key 'wen'; did you mean 'when'?"


def test_the_deepest_nesting_allowed_survives_a_save():
    node = calc("leaf", x="1")
    for _ in range(100):
        node = box("inner", [node])
    assert parse_document(dump_document(in_a_row(node))).data == in_a_row(node).data


def random_value(rng, depth=2):
    if depth and rng.random() < 0.5:
        items = [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
        return rng.choice(
            [items, dict(zip(rng.sample(["nodes", "name", "config", "é\n", "to"], 2), items, strict=False))]
        )
    return rng.choice([None, True, 0, -1.5e300, 10**30, "", "a", "ENTRY", '"\\\u2028😀', "${V}", "Team", "loop"])


def damaged(rng, data):
    data = copy.deepcopy(data)
    for _ in range(rng.randint(1, 3)):
        owner = data
        while owner:
            key = rng.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
            if not isinstance(owner[key], dict | list) or rng.random() < 0.25:
                owner[key] = random_value(rng)
                break
            owner = owner[key]
    return data


def test_a_damaged_tree_is_refused_or_else_opens_and_survives_a_save():
    rng, loaded = random.Random(4), 0
    whole = edits.add_rule(edits.set_resource(SAMPLE, "", "r", {"type": "history_memory"}), "", RULE)
    for _ in range(1500):
        try:
            graph = parse_document(json.dumps(damaged(rng, whole.data)))
        except GraphError:
            continue
        loaded += 1
        text = dump_document(graph)
        assert json.dumps(parse_document(text).data) == json.dumps(graph.data)
        assert materialize(graph).root.name == graph.name
        for key, _ in graph.walk():
            with contextlib.suppress(StudioError):
                edits.paste_fragment(graph, key, edits.copy_fragment(graph, key, graph.node_indexes(key)), (0, 0))
            with contextlib.suppress(StudioError):
                edits.ungroup(graph, key)
            with contextlib.suppress(StudioError):
                edits.rename_node(graph, key, "other")
    assert loaded > 300


def test_damaged_bytes_are_refused_or_read_but_never_crash():
    rng, whole, refused = random.Random(5), dump_document(SAMPLE).encode(), 0
    for _ in range(3000):
        at = rng.randrange(len(whole))
        try:
            graph = parse_document(whole[:at] + rng.randbytes(rng.randrange(3)) + whole[at + rng.randrange(4) :])
        except GraphError:
            refused += 1
        else:
            assert isinstance(graph, Document)
    assert refused > 1000
