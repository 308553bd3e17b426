import csv
import random
import zipfile

import pytest
import xlsxwriter

from studio.base.rows import read_rows
from studio.base.sheets import append_rows
from studio.base.workbooks import read_sheets
from studio.runs.spec import ForkPoint
from tests.support.command import FILE, Command
from tests.support.graphs import box, failure, graph, node, output, play, put, stored


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "output").mkdir()
    return tmp_path / "output"


def write(path, content="{text}", **config):
    return node("w", "write_file", path=path, content=content, **config)


def test_text_json_lines_and_a_file_are_written_as_what_they_are(out):
    first = output(graph([write("a/{n}.md", output="file")]), {"n": 1, "text": "é"})
    play(graph([write("b.json", {"n": "{n}"})]), {"n": [1]})
    for number in (1, 2):
        play(graph([write("c.jsonl", {"n": number}, append=True)]))
    play(graph([write("{file.name}", "{file}")], inputs={"file": "file"}), {"file": first["file"]})
    written = {str(each.relative_to(out)): each.read_text() for each in out.rglob("[!.]*.*")}
    assert written == {
        "a/1.md": "é",
        "1.md": "é",
        "b.json": '{\n  "n": [\n    1\n  ]\n}\n',
        "c.jsonl": '{"n": 1}\n{"n": 2}\n',
    }


@pytest.mark.parametrize("name", ["../up", "/etc/up", "..", "a\\..\\..\\up", ".env", "C:up", "a\0b"])
def test_a_field_names_one_visible_file_in_the_folder(out, name):
    assert play(graph([write("{name}")]), {"name": name, "text": "x"}).status == "done"
    assert [each.parent for each in out.parent.rglob("[!.]*") if each.is_file()] == [out]


def test_a_link_does_not_lead_out(out):
    (out / "link").symlink_to(out.parent)
    assert "no file within" in failure(graph([write("link/up.txt")]), {"text": "x"})


def test_only_the_run_that_wrote_a_file_replaces_it_unless_it_is_told_to(out):
    play(graph([box("l", "loop", [write("a.txt", "pass {iteration}")], max_iterations=2)]))
    assert "from another run" in failure(graph([write("a.txt")]), {"text": "other"})
    assert (out / "a.txt").read_text() == "pass 2"
    assert [
        play(graph([write("a.txt", "pass 2")])).status,
        play(graph([write("a.txt", "new", overwrite=True)])).status,
    ] == ["done"] * 2
    assert (out / "a.txt").read_text() == "new"


def test_a_trial_sees_its_own_rows_and_leaves_none(out):
    (out / "a.csv").write_text("n\n1\n")
    adding = graph([write("a.csv", {"n": 2}, append=True), node("r", "read_file", file="output/a.csv")])
    assert ["2" in output(adding, **mode)["text"] for mode in ({"trial": True}, {"dry_run": True})] == [True, False]
    assert [each.read_text() for each in out.iterdir()] == ["n\n1\n"]


def test_a_fork_adds_no_row_twice(out):
    adding = write("a.csv", {"n": "{n}"}, append=True)
    run_id, _ = stored(graph([put("p", n=1), adding]))
    assert play(graph([put("p", n=1, other=2), adding]), fork=ForkPoint(run_id)).status == "done"
    assert list(read_rows(out / "a.csv")) == [{"n": "1"}]


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx"])
def test_rows_that_two_processes_add_at_once_are_all_kept(out, name):
    command = Command(out.parent)
    command.write(FILE, graph([write(name, {"n": "{n}"}, append=True)]))
    for half in (0, 1):
        command.write(f"{half}.csv", "n\n" + "".join(f"r{n}\n" for n in range(half, 40, 2)))
    batches = [command.start("batch", FILE, f"{half}.csv", "-o", f"{half}.jsonl") for half in (0, 1)]
    assert [each.communicate(timeout=120) and each.returncode for each in batches] == [0, 0]
    assert sorted(row["n"] for row in read_rows(out / name)) == sorted(f"r{n}" for n in range(40))


def test_any_text_comes_back_from_a_workbook_as_it_went_in(out):
    dice, signs = random.Random(5), ["=", "1", "0", "+", "<", "&", "é", "\n", "_x0041_", "\x01", "http://a", "'"]
    texts = ["".join(dice.choices(signs, k=4)).strip() or "x" for _ in range(30)]
    append_rows(out / "a.xlsx", [{"text": text} for text in texts[:15]])
    for text in texts[15:]:
        append_rows(out / "a.xlsx", [{"text": text}])
    assert next(iter(read_sheets(out / "a.xlsx").values())) == [["text"], *([text] for text in texts)]


def test_a_workbook_of_the_users_keeps_its_chart_formulas_and_title(out):
    with xlsxwriter.Workbook(out / "a.xlsx") as book:
        book.add_worksheet("Cover").write_formula("A1", "=SUM(Ledger!B:B)", None, 5)
        sheet, chart = book.add_worksheet("Ledger"), book.add_chart({"type": "bar"})
        for number, row in ((0, ["Ledger of 2026"]), (2, ["Vendor", "Net total", "Note", "Twice"]), (3, ["Ash", 5])):
            sheet.write_row(number, 0, row)
        sheet.write_formula("D4", "=ROUND(B4*2,1)", None, 10)
        sheet.write_blank(9, 0, None, book.add_format({"bold": True}))
        chart.add_series({"values": "=Ledger!$B$4:$B$9"})
        sheet.insert_chart("F1", chart)
    before = set(zipfile.ZipFile(out / "a.xlsx").namelist())
    append_rows(out / "a.xlsx", [{"net_total": 7.5, "vendor": "007", "paid": True}])
    sheets = read_sheets(out / "a.xlsx")
    assert sheets["Ledger"][2:] == [
        ["Vendor", "Net total", "Note", "Twice", "paid"],
        ["Ash", 5, "", 10, ""],
        ["007", 7.5, "", "", True],
    ]
    assert (sheets["Cover"], set(zipfile.ZipFile(out / "a.xlsx").namelist())) == ([["#NOT_CALCULATED!"]], before)


def test_a_csv_file_of_the_users_keeps_its_way_of_writing(out):
    (file := out / "a.csv").write_bytes("Händler;Summe\r\nMüller & Söhne, Köln;1,5".encode("cp1252"))
    append_rows(file, [{"summe": 2.25, "händler": "-Bär"}])
    assert file.read_bytes().decode("cp1252").endswith("Köln;1,5\r\n'-Bär;2,25\r\n")
    append_rows(file, [{"händler": "水", "note": "a;b"}])
    table = list(csv.reader(file.read_text("utf-8-sig").splitlines(), delimiter=";"))
    assert (table[0], table[-1]) == (["Händler", "Summe", "note"], ["水", "", "a;b"])


def test_one_item_of_a_map_does_not_replace_the_file_of_another(out):
    each = box("m", "map", [write("same.txt", "{item}")], over="['a', 'b']", max_parallel=1)
    assert "from another run or item" in failure(graph([each]))
    assert (out / "same.txt").read_text() == "a"


def test_a_table_grows_with_its_rows_and_totals_are_computed_on_opening(out):
    with xlsxwriter.Workbook(out / "a.xlsx") as book:
        book.calc_on_load = False
        book.add_worksheet().add_table("A1:A2", {"data": [[5]], "columns": [{"header": "n"}]})
    append_rows(out / "a.xlsx", [{"n": 6}, {"n": 7}])
    with zipfile.ZipFile(out / "a.xlsx") as saved:
        assert saved.read("xl/tables/table1.xml").count(b'ref="A1:A4"') == 2
        assert b'fullCalcOnLoad="1"' in saved.read("xl/workbook.xml")


def test_a_changed_or_renamed_file_is_not_booked_again_unasked(out, tmp_path):
    (command := Command(tmp_path)).write(
        FILE, graph([write("a.csv", {"file": "{bill}", "size": "{bill.size}"}, append=True)], inputs={"bill": "file"})
    )
    (tmp_path / "in").mkdir()
    command.write("in/a.txt", "one")
    command.write("in/b.txt", "two")
    command("batch", FILE, "in", "-o", "out.jsonl")
    command.write("in/a.txt", "corrected")
    (tmp_path / "in/b.txt").rename(tmp_path / "in/c.txt")
    command.write("in/new.txt", "three")
    assert command("batch", FILE, "in", "-o", "out.jsonl", status=1).stderr.count("give --again") == 2
    assert sorted(row["file"] for row in read_rows(out / "a.csv")) == ["a.txt", "b.txt", "new.txt"]
