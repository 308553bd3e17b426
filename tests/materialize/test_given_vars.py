from tests.support.trees import graph, include, node, said, sound, write


def test_a_given_var_that_nothing_uses_is_warned_of(tmp_path):
    write(tmp_path / "m.graph.json", graph([node("a", instructions="${INNER}")]))
    data = graph([include("m", "m.graph.json"), node("b", instructions="${TONE}")], vars={"TONE": "dry"})
    assert said(sound(data, tmp_path, vars={"INNER": "x", "TONE": "x"}), "warning") == ""
    warning = said(sound(data, tmp_path, vars={"INNER": "x", "TONNE": "x"}), "warning")
    assert "'TONNE'" in warning and "did you mean 'TONE'" in warning
