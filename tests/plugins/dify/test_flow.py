"""Branches, containers, variables and code."""

import random

import pytest

from studio.base.problems import StudioError
from tests.support.dify import answer, app, chatflow, code, condition, end, if_else, llm, node, start, template
from tests.support.graphs import output

DIVIDE = "def main(n):\n    return {'result': 12 // n}"


def assign(id, target, operation, value, inside=None):
    kind = "variable" if isinstance(value, list) else "constant"
    item = {"variable_selector": target.split("."), "operation": operation, "input_type": kind, "value": value}
    return node(id, "assigner", inside, version="2", items=[item])


def test_a_start_variable_named_caller_is_not_taken_for_who_asks(imported):
    graph = imported(chatflow(start(caller="text-input"), answer("{{#start.caller#}} for {{#sys.user_id#}}")))
    assert graph.run({"message": "Hi", "caller2": "Mrs Smith", "caller": "ada"})["message"] == "Mrs Smith for ada"


@pytest.mark.parametrize("seed", range(25))
def test_any_node_reads_any_result_and_a_join_runs_if_one_way_was_taken(imported, seed):
    chance = random.Random(seed)
    flags = {name: chance.choice("01") for name in "abc"}
    nodes, edges, before = [start(**dict.fromkeys(flags, "text-input"))], [], {"start": set()}
    handles, taken, texts = ["start"], {"start"}, {}
    for id in (f"n{number}" for number in range(9)):
        sources = chance.sample(handles, min(len(handles), chance.choice([1, 1, 2])))
        edges += [f"{source} {id}" for source in sources]
        before[id] = {each for source in sources for each in (source[:5].split(":")[0], *before[source.split(":")[0]])}
        runs = bool(taken & set(sources))
        if chance.random() < 0.35:
            nodes.append(if_else(id, condition(f"start.{(flag := chance.choice('abc'))}", "is", "1")))
            handles += [f"{id}:true", f"{id}:false"]
            taken |= {f"{id}:{'true' if flags[flag] == '1' else 'false'}"} if runs else set()
        else:
            read = [each for each in sorted(before[id]) if each in handles[1:] and chance.random() < 0.6]
            text = f"{id}({''.join(f'{{{{ {each} }}}}' for each in read)})"
            nodes.append(template(id, text, **{each: f"{each}.output" for each in read}))
            handles.append(id)
            if runs:
                taken.add(id)
                texts[id] = f"{id}({''.join(str(texts.get(each)) for each in read)})"
    written = [each for each in handles[1:] if ":" not in each]
    edges += [f"{each} end" for each in ["start", *written]]
    graph = imported(app(*nodes, end(**{each: f"{each}.output" for each in written}), edges=",".join(edges)))
    assert graph.run(flags) == {each: texts.get(each) for each in written}


@pytest.mark.parametrize(("n", "result"), [(4, "3"), (0, "failed")])
def test_a_failure_takes_its_branch_and_an_old_aggregator_joins_both(imported, n, result):
    graph = imported(
        app(
            start(n="number"),
            code("divide", DIVIDE, {"result": "number"}, {"n": "start.n"}, error_strategy="fail-branch"),
            template("good", "{{ r }}", r="divide.result"),
            template("bad", "{{ 'failed' if 'zero' in why }}", why="divide.error_message"),
            node("join", "variable-assigner", variables=[["good", "output"], ["bad", "output"]]),
            end(out="join.output"),
            edges="start divide good join end, divide:fail-branch bad join",
        )
    )
    assert graph.run({"n": n}) == {"out": result}


@pytest.mark.parametrize(
    ("mode", "own", "out"),
    [
        ("continue-on-error", {}, [4, None, 3]),
        ("remove-abnormal-output", {}, [4, 3]),
        ("terminated", {"error_strategy": "fail-branch"}, [4, None, 3]),
    ],
)
def test_an_old_iteration_goes_past_a_failed_item(imported, mode, own, out):
    selectors = {"iterator_selector": ["all", "ns"], "output_selector": ["divide", "result"]}
    graph = imported(
        app(
            start(),
            code("all", "def main():\n    return {'ns': [3, 0, 4]}", {"ns": "array[number]"}),
            node("each", "iteration", start_node_id="divide", error_handle_mode=mode, **selectors),
            code("divide", DIVIDE, {"result": "number"}, {"n": "each.item"}, iteration_id="each", **own),
            end(out="each.output"),
            edges="start all each end",
        )
    )
    assert (graph.run(), graph.types[:3]) == ({"out": out}, ["function", "map", "function"])


@pytest.mark.parametrize(("n", "reply"), [(9, "9"), (5, "6,7,7"), (0, "1,2,3,3")])
def test_a_loop_tests_first_stops_at_its_count_and_says_each_pass(imported, n, reply):
    variables = [{"label": "n", "var_type": "number", "value_type": "variable", "value": ["start", "n"]}]
    graph = imported(
        chatflow(
            start(n="number"),
            node("up", "loop", loop_count=3, loop_variables=variables, break_conditions=[condition("up.n", "≥", "7")]),
            node("first", "loop-start", "up"),
            assign("add", "up.n", "+=", 1, "up"),
            answer("{{#up.n#}},", "say", inside="up"),
            answer("{{#up.n#}}"),
            edges="start up answer, first add say",
        )
    )
    assert graph.run({"message": "", "n": n})["message"] == reply


def test_a_pass_does_not_see_the_results_of_the_one_before(imported):
    variables = [{"label": "n", "var_type": "number", "value": 0}]
    until = [condition("join.output", "is", "later")]
    graph = imported(
        app(
            start(),
            node("up", "loop", loop_count=5, loop_variables=variables, break_conditions=until),
            node("first", "loop-start", "up"),
            assign("add", "up.n", "+=", 1, "up"),
            if_else("new", condition("up.n", "=", "1"), inside="up"),
            *(template(each, each, "up") for each in ("early", "later")),
            node("join", "variable-aggregator", "up", variables=[["early", "output"], ["later", "output"]]),
            end(n="up.n"),
            edges="start up end, first add new:true early join, new:false later join",
        )
    )
    assert graph.run() == {"n": 2}


@pytest.mark.parametrize(("first", "n"), [(0, 2), (7, 7)])
def test_a_loop_whose_test_reads_a_node_that_may_be_skipped_sees_only_this_pass(imported, first, n):
    variables = [{"label": "n", "var_type": "number", "value": first}]
    until = [condition("up.n", "≥", "{{#env.MOST#}}"), condition("early.output", "is", "never")]
    graph = imported(
        app(
            start(),
            node("up", "loop", loop_count=5, loop_variables=variables, break_conditions=until, logical_operator="or"),
            node("first", "loop-start", "up"),
            assign("add", "up.n", "+=", 1, "up"),
            if_else("new", condition("up.n", "=", "1"), inside="up"),
            template("early", "early", "up"),
            end(n="up.n"),
            edges="start up end, first add new:true early",
            environment_variables=[{"name": "MOST", "value_type": "number", "value": 2}],
        )
    )
    assert graph.run() == {"n": n}
    if not first:
        with pytest.raises(StudioError, match="early"):  # As in Dify, where it is missing in the second pass.
            graph.run(vars={"MOST": 3})


def test_a_result_that_one_pass_did_not_read_is_gone_in_the_next(imported):
    variables = [{"label": "n", "var_type": "number", "value": 0}, {"label": "seen", "var_type": "string"}]
    graph = imported(
        app(
            start(),
            node("up", "loop", loop_count=2, loop_variables=variables),
            node("first", "loop-start", "up"),
            assign("add", "up.n", "+=", 1, "up"),
            *(if_else(f"is{n}", condition("up.n", "=", str(n)), inside="up") for n in (1, 2, 3)),
            template("early", "early", "up"),
            template("read", "{{ x }}", "up", x="early.output"),
            assign("keep", "up.seen", "over-write", ["read", "output"], "up"),
            end(seen="up.seen"),
            edges="start up end, first add is1:true early is3:true read keep, add is2:true read",
        )
    )
    assert graph.run() == {"seen": "None"}


def each(id, result, inside=None):
    selectors = {"iterator_selector": ["all", "ns"], "output_selector": result.split(".")}
    return node(id, "iteration", inside, **selectors), node(f"{id}0", "iteration-start", id)


TWO = code("all", "def main():\n    return {'ns': [1, 2]}", {"ns": "array[number]"})


def test_an_items_result_may_follow_a_branch_that_also_ends_the_item(imported):
    members = if_else("one", condition("it.item", "=", "1"), inside="it"), template("say", "x", "it")
    edges = "start all it end, it0 one:true say, it0 say"
    graph = imported(app(start(), TWO, *each("it", "say.output"), *members, end(out="it.output"), edges=edges))
    assert graph.run() == {"out": ["x", "x"]}


def test_lists_of_an_unknown_type_are_flattened_too(imported):
    join = node("join", "variable-aggregator", "inner", variables=[["inner", "item"], ["all", "ns"]])
    nodes = *each("it", "inner.output"), *each("inner", "join.output", "it"), join
    graph = imported(app(start(), TWO, *nodes, end(out="it.output"), edges="start all it end, it0 inner, inner0 join"))
    assert graph.run() == {"out": [1, 2, 1, 2]}


def test_names_that_mean_something_here_stay_the_authors(imported):
    source = "def run(text):\n    return 'run(' + text\ndef main(e):\n    return {'a': list(map(run, [e]))[0]}"
    failing = code("fail", "def main():\n    1 / 0", {}, error_strategy="fail-branch")
    nodes = failing, code("c", source, {"a": "string"}, {"e": "start.error"}), end(a="c.a")
    graph = imported(app(start(error="paragraph"), *nodes, edges="start fail:fail-branch c end"))
    assert graph.run({"error": "mine"}) == {"a": "run(mine"}


@pytest.mark.parametrize("kind", ["loop-end", "end"])
def test_an_end_in_the_wrong_place_is_named(imported, kind):
    nodes = *each("it", "it.item"), node("stop", kind, "it")
    graph = imported(app(start(), TWO, *nodes, end(), edges="start all it end, it0 stop"))
    assert f"'{kind}'" in graph.errors


def test_code_has_json_without_an_import_and_returns_through_it(imported):
    source = "def main():\n    return {'a': json.loads('[1]'), 'b': {1: (2,)}}"
    graph = imported(app(start(), code("c", source, {"a": "array[number]", "b": "object"}), end(a="c.a", b="c.b")))
    assert graph.run() == {"a": [1], "b": {"1": [2]}}


@pytest.mark.parametrize(("choice", "out"), [("Send it", "ok: Dear Sir!"), ("Drop it", "no"), (None, "late")])
def test_human_input_is_a_barrier(imported, choice, out):
    form = {
        "form_content": "To {{#start.to#}}: {{#$output.letter#}}",
        "inputs": [{"output_variable_name": "letter", "default": {"type": "variable", "selector": ["start", "to"]}}],
        "user_actions": [{"id": "ok", "title": "Send it"}, {"id": "no", "title": "Drop it"}],
        "timeout": 0.00005,
    }
    graph = imported(
        chatflow(
            start(to="paragraph"),
            node("ask", "human-input", **form),
            answer("{{#ask.__action_id#}}: {{#ask.letter#}}", "sent"),
            *(answer(each, each) for each in ("no", "late")),
            edges="start ask:ok sent, ask:no no, ask:__timeout late",
        )
    )

    def person(ask):
        assert (ask.question.prompt, ask.question.editable) == ("To Sir: [letter]", {"letter": "Sir"})
        return {"answer": choice, "edit": {"letter": "Dear Sir!"}}

    result = output(graph.document.data, {"message": "", "to": "Sir"}, **({"answers": person} if choice else {}))
    assert (graph.errors, result["message"]) == ("", out)


@pytest.mark.parametrize(("choice", "out"), [("Go", "a Go"), ("Go2", "b Go"), (None, "")])
def test_actions_of_one_title_stay_apart_and_a_form_expires_without_an_edge(imported, choice, out):
    form = {"user_actions": [{"id": id, "title": "Go"} for id in "ab"], "timeout": 0.00005}
    said = (answer("{{#ask.__action_id#}} {{#ask.__action_value#}}", each) for each in "ab")
    graph = imported(chatflow(start(), node("ask", "human-input", **form), *said, edges="start ask:a a, ask:b b"))
    answers = {"answers": lambda ask: {"answer": choice}} if choice else {}
    assert output(graph.document.data, {"message": ""}, **answers)["message"] == out


def test_a_forms_list_of_options_is_a_warning(imported):
    form = {"inputs": [{"output_variable_name": "size", "type": "select"}], "user_actions": [{"id": "ok"}]}
    content = app(start(), node("ask", "human-input", **form), end(size="ask.size"), edges="start ask:ok end")
    assert "size takes any text" in imported(content).warnings


def test_conversation_variables_last_across_turns(imported):
    variables = [{"name": "heard", "value_type": "array[string]", "value": ["0"]}]
    adding = assign("add", "conversation.heard", "append", ["sys", "query"])
    reply = answer("{{#sys.dialogue_count#}}\n{{#conversation.heard#}}")
    graph = imported(chatflow(start(), adding, reply, conversation_variables=variables))
    assert [graph.say(text).strip() for text in "ab"] == ["1\n- 0\n- a", "2\n- 0\n- a\n- b"]


@pytest.mark.parametrize(("message", "reply"), [("a", "set"), ("b", "first")])
def test_an_assignment_in_a_branch_needs_no_more_edges(imported, message, reply):
    graph = imported(
        chatflow(
            start(),
            if_else("one", condition("sys.query", "is", "a")),
            assign("set", "conversation.v", "set", "set"),
            if_else("two", condition("sys.query", "empty")),
            answer("empty", "early"),
            answer("{{#conversation.v#}}"),
            edges="start one:true set two:true early, one:false two:false answer",
            conversation_variables=[{"name": "v", "value_type": "string", "value": "first"}],
        )
    )
    assert (graph.say(message), "trigger" in graph.saved) == (reply, False)


@pytest.mark.parametrize("edges", ["start ask answer add", "start ask answer, ask add", "start ask add answer"])
@pytest.mark.parametrize("source", [["ask", "text"], ["sys", "query"]])
def test_an_assignment_beside_or_after_the_answer_is_kept(imported, server, edges, source):
    variables = [{"name": "log", "value_type": "array[string]", "value": []}]
    nodes = llm("ask", ("user", "<{{#conversation.log#}}>")), answer("{{#ask.text#}}")
    adding = assign("add", "conversation.log", "append", source)
    graph = imported(chatflow(start(), *nodes, adding, edges=edges, conversation_variables=variables))
    server.script = ["1", "2"]
    assert [graph.say("a"), graph.say("b")] == ["1", "2"]
    assert server.said(1, "user") == ('<["1"]>' if source[0] == "ask" else '<["a"]>')


def test_a_branch_beside_the_answer_still_reads_the_query(imported, server):
    nodes = llm("one", ("user", "1")), llm("two", ("user", "2")), answer("{{#one.text#}}")
    late = llm("late", ("user", "{{#sys.query#}}"))
    graph = imported(chatflow(start(), *nodes, late, edges="start one answer, start two late"))
    server.answer = lambda request: "re " + request["messages"][0]["content"]
    assert graph.say("q") == "re 1"
    assert sorted(server.said(n, "user") for n in range(3)) == ["1", "2", "q"]


def test_code_runs_in_the_sandbox_and_importing_runs_none(imported, tmp_path):
    source = f"import requests\nopen({str(tmp_path / 'mark')!r}, 'w')\ndef main():\n    return {{}}"
    graph = imported(app(start(), code("c", source, {}), end()))
    assert graph.errors == ""
    with pytest.raises(StudioError, match="the sandbox has no files"):
        graph.run()
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("source", "language", "words"),
    [
        ("function main() { return {a: 1} }", "javascript", "its code is JavaScript: write main in Python"),
        ("import numpy\ndef main():\n    return {'a': numpy.pi}", "python3", "the sandbox has no numpy. Write it"),
    ],
)
def test_code_that_cannot_run_is_named_with_the_way_on(imported, source, language, words):
    graph = imported(app(start(), code("c", source, {"a": "number"}, code_language=language), end(a="c.a")))
    assert words in graph.errors
    assert source.splitlines()[0] in graph.saved
