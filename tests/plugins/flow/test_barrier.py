import asyncio

from tests.support.graphs import box, call, failure, graph, node, output, play


def barrier(**config):
    return node("ask", "barrier", **config)


def test_each_barrier_takes_the_answers_in_turn():
    inner = [barrier(), node("keep", "set", append={"log": "answer"})]
    nodes = [box(name, "loop", inner, max_iterations=2) for name in ("a", "b", "c")]
    answers = {"*": [1, 2], "g>b>ask": [3, 4]}
    assert output(graph(nodes), answers=answers)["log"] == [1, 2, 3, 4, 1, 2]


def test_a_choice_is_matched_loosely_and_a_wrong_one_is_named():
    document = graph([barrier(choices=["approve", "reject"])])
    assert output(document, answers={"ask": [" Approve"]}) == {"answer": "approve"}
    assert "'maybe' is not one of: approve, reject" in failure(document, answers={"ask": ["maybe"]})


def test_a_person_may_edit_only_the_offered_fields():
    document = graph([barrier(edit=["draft"])])
    answers = {"ask": [{"answer": "ok", "edit": {"draft": "better"}}]}
    assert output(document, {"draft": "poor"}, answers=answers) == {"draft": "better", "answer": "ok"}
    assert "edits 'other'" in failure(document, {"draft": ""}, answers={"ask": [{"edit": {"other": 1}}]})


def test_a_function_can_answer():
    document = graph([barrier(prompt="Ship {what}?")])
    assert output(document, {"what": "it"}, answers=lambda ask: ask.question.prompt)["answer"] == "Ship it?"


def test_a_timeout_takes_the_default_or_fails():
    assert output(graph([barrier(timeout=0.01, default="no")])) == {"answer": "no"}
    assert "nobody answered" in failure(graph([barrier(timeout=0.01)]))


def test_a_distant_timeout_leaves_an_unattended_run_waiting():
    assert play(graph([barrier(timeout=3600, default="no")])).status == "waiting"


def test_the_items_of_a_map_take_their_answers_in_order_however_they_arrive():
    async def delay(state):
        await asyncio.sleep(state["item"])

    document = graph([box("m", "map", [call("delay", delay), barrier()], over="[0.04, 0.02, 0]")])
    assert output(document, answers={"ask": ["a", "b", "c"]}) == {"answer": ["a", "b", "c"]}


def test_an_object_of_editable_fields_is_an_edit():
    document = graph([barrier(edit=["draft"], choices=["ship", "hold"])])
    assert output(document, {"draft": "old"}, answers={"*": [{"draft": "new"}]}) == {"draft": "new", "answer": "ship"}
