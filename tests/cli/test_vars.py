from tests.support.command import FILE
from tests.support.graphs import graph, put


def test_a_misspelt_var_does_not_leave_the_files_value_in_effect(studio):
    studio.write(FILE, graph([put("a", to="${LEDGER_URL}")], vars={"LEDGER_URL": "live"}))
    assert "'LEDGER_URL'" in studio("run", FILE, "--var", "LEDGER_ULR=test", status=2).stderr
    assert studio("run", FILE, "--var", "LEDGER_URL=test", "--var", "COLOUR=red").json == {"to": "test"}
