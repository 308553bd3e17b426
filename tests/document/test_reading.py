import csv
import datetime
import io
import random

import pytest

from studio.base import files as reading
from studio.base.encoding import decode
from studio.base.files import parse_json, read_env, read_json
from studio.base.problems import GraphError
from studio.base.rows import read_rows
from tests.support.workbooks import write_workbook

TEXT = "Genève – “naïve” für 5 €\nÇa déçoit, não, «\xa0café…\xa0»\n"


@pytest.fixture
def written(tmp_path):
    def write(data, name="rows.csv"):
        path = tmp_path / name
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, line_end):
    assert decode(TEXT.replace("\n", line_end).encode(encoding), "f") == TEXT


@pytest.mark.parametrize(
    ("place", "text", "encoding"),
    [
        ("nb_NO", "Tromsø", "cp1252"),
        ("en_US", "tea,£30", "cp1252"),
        ("C", "item,price (£)\ncafé,3", "cp1252"),
        ("en_US", "sales,£m", "cp1252"),
        ("en_US", "Łódź żółć", "cp1250"),
        ("en_US", "name\nŁukasz\nPAWEŁ", "cp1250"),
    ],
)
def test_the_locale_settles_a_close_call(monkeypatch, place, text, encoding):
    monkeypatch.setattr("locale.getlocale", lambda: (place, "UTF-8"))
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize("data, cause", [
    ("a\né".encode("utf-8-sig") + "é".encode("cp1252"), "line 2: .*mixed"),
    ("abc".encode("utf-16")[:-1], "UTF-16-LE is damaged"),
    (b"PK\x03\x04\0\0\x08", "not plain text"), (b"some text\0and more of it", "not plain text"),
])  # fmt: skip
def test_what_is_damaged_or_no_text_is_refused(data, cause):
    with pytest.raises(GraphError, match=cause):
        decode(data, "f")


@pytest.mark.parametrize("text, cause", [
    (" \n", "f.json: it is empty"), ('{\n"a": 1,\n"b" 2}', "f.json, line 3"), ('{"a": 1,\n}', "line 1: .*comma"),
    ('{"a": {"b": 1},\n"b": 1,\n"a": 2}', "line 3: the key 'a' is repeated"), ("[1,\nNaN]", "line 2: NaN"),
    ("[1e999]", "1e999"), ("9" * 5000, "limit"), ('["\\ud800"]', "half of a character"), ("{'a': 1}", "double quotes"),
    ("// note\n{}", "no comments"), ('["C:\\Users"]', "backslash"), ('{"a": [1', "ends too early"),
    ("[" * 200_000, "nested past"), ("[" * 401 + "]" * 401, "nested past"),
], ids=lambda each: each[:24])  # fmt: skip
def test_bad_json_names_the_line_and_the_cause(text, cause):
    with pytest.raises(GraphError, match=cause):
        parse_json(text, "f.json")


def test_a_file_past_a_limit_is_refused_before_it_is_parsed(written, monkeypatch):
    monkeypatch.setattr(reading, "MAX_JSON_VALUES", 100)
    assert parse_json('["' + "a," * 500 + '"]', "f") == ["a," * 500]
    with pytest.raises(GraphError, match="limit of 100 values"):
        parse_json("[" + "[]," * 500 + "1]", "f")
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 10)
    with pytest.raises(GraphError, match="size limit"):
        read_json(written("[1, 2, 3, 4, 5]"))


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(GraphError, match="does not exist"):
        read_json(tmp_path / "absent.json")
    with pytest.raises(GraphError, match="cannot read"):
        list(read_rows(tmp_path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_env_files_read_as_people_write_them(written, encoding):
    text = '# keys\r\n\r\nexport A = "x y"\r\n B=é$z # note\r\nC=\r\nA="x y"\r\n'
    assert read_env(written(text.encode(encoding), ".env")) == {"A": "x y", "B": "é$z", "C": ""}


@pytest.mark.parametrize("text, cause", [
    ('A=1\nB="hush', "line 2: expected"), ("A: hush", "line 1"),
    ("A=“hush”", "curly quotes"),
])  # fmt: skip
def test_a_bad_env_line_is_named_but_never_quoted(written, text, cause):
    with pytest.raises(GraphError, match=cause) as caught:
        read_env(written(text, ".env"))
    assert "hush" not in str(caught.value)


ROWS = [{"city": "Genève", "note": "a, b"}, {"city": "Oslo", "note": "x\ny"}]


@pytest.mark.parametrize("data", [
    'city,note\nGenève,"a, b"\nOslo,"x\ny"',
    '\ufeffcity;note\r\n\r\nGenève;a, b\r\n;\r\nOslo;"x\r\ny"\r\n\r\n',
    'city\tnote\nGenève\ta, b\nOslo\t"x\ny"\n'.encode("utf-16"),
    'city|note\nGenève|a, b\nOslo|"x\ny"\n'.encode("cp1252"),
    'sep=;\ncity;note\nGenève;a, b\nOslo;"x\ny"\n',
    'Cities to visit\n\ncity,note\nGenève,"a, b"\nOslo,"x\ny"\n',
    'Cities, by size;\nExported today;\n;\ncity;note\nGenève;a, b\nOslo;"x\ny"\n',
    ' city , note \n Genève , "a, b" \nOslo\xa0,"x\ny"\n',
    'city,note,,\nGenève,"a, b",,\ncity,note,,\nOslo,"x\ny",,\n',
    ',city,note\n0,Genève,"a, b"\n1,Oslo,"x\ny"\n',
    '{"city": "Genève", "note": "a, b"}\r\n\r\n{"city": "Oslo", "note": "x\\ny"}',
    '[\n{"city": "Genève", "note": "a, b"},\n{"city": "Oslo", "note": "x\\ny"}]',
])  # fmt: skip
@pytest.mark.parametrize("fields", [(), ("city",)])
def test_rows_read_the_same_however_they_were_saved(written, data, fields):
    assert list(read_rows(written(data, "rows.txt"), fields)) == ROWS


def test_expected_fields_find_the_header_and_its_spelling(written):
    path = written("My questions\n\nUser Question\nWhy?\nWho; me?\n")
    assert list(read_rows(path, ["user_question"])) == [{"user_question": "Why?"}, {"user_question": "Who; me?"}]


def test_one_column_may_hold_other_delimiters(written):
    assert list(read_rows(written("question\na, b\nc; d\n"))) == [{"question": "a, b"}, {"question": "c; d"}]


@pytest.mark.parametrize("name, text, cause", [
    ("r.csv", "a,b\n1,2\n1,2,3\n", "line 3: this row has 3 cells"), ("r.csv", "a,b,a\n1,2,3", "'a' is repeated"),
    ("r.csv", 'a,b\n"x\ny",1\n"open,2\n3,4\n', "line 4: a quote is not closed"),
    ("r.csv", "1,2\n3,4\n", "name the columns"),
    ("r.csv", "a,b\n1,2\nTotal\n", "line 3"), ("r.csv", "```csv\nq\nWhy?\n```", "line 1: remove the ```"),
    ("r.csv", "a,,b\n1,2,3\n", "column 2"), ("r.jsonl", '{"a": 1}\n\n{"a" 2}', "line 3"), ("r.jsonl", "[1]", "object"),
])  # fmt: skip
def test_a_bad_row_names_its_line(written, name, text, cause):
    with pytest.raises(GraphError, match=cause):
        list(read_rows(written(text, name)))


def test_an_accent_far_into_a_large_file_decides_its_encoding(written):
    rows = list(read_rows(written(b"a,b\n" + (b"x" * 500 + b",y\n") * 3000 + "é,z\n".encode("cp1252"))))
    assert (len(rows), rows[-1]) == (3001, {"a": "é", "b": "z"})


@pytest.mark.parametrize("encoding, text", [
    ("cp1250", "Děkuji za rychlé doručení, zboží přišlo v pořádku"), ("cp1250", "Proszę o szybką wysyłkę, dziękuję"),
    ("cp1251", "Спасибо за быструю доставку"), ("cp932", "注文した商品がまだ届いていません。"),
    ("gbk", "评审结果已经公布，请查收"),
    ("cp1254", "Siparişim henüz gelmedi, lütfen yardımcı olur musunuz"),
    ("cp874", "ขอบคุณสำหรับการจัดส่งที่รวดเร็ว"),
    ("cp949", "주문한 상품이 아직 도착하지 않았습니다"),
    ("cp1252", "Genève"), ("cp1252", "it’s São Paulo"), ("utf-8", "\x1b[0m\x01 ~{ab~}"),
])  # fmt: skip
def test_regional_encodings_are_read(encoding, text):
    assert decode(f"id;text\r\n1;{text}".encode(encoding), "f") == f"id;text\n1;{text}"


def test_an_env_file_expands_variables_and_its_last_value_counts(written, monkeypatch):
    monkeypatch.setenv("OUTER", "o")
    path = written("A=1\nA=2\nB=${A}-${OUTER}-${ABSENT:-x}\n", ".env")
    assert read_env(path) == {"A": "2", "B": "2-o-x"}


@pytest.mark.parametrize("text", [
    "Place\nPortland, Oregon\nSalem, Oregon\nBend, Oregon\n", "Name\nSmith,Ann\nJones,Bo\nLee,Cy\n",
    "Where the customer lives\n\nPortland, Oregon\nSalem, Oregon\n", "Tags\nRed; Blue\nGreen; Pink\nTan; Grey\n",
])  # fmt: skip
def test_a_column_name_is_never_taken_for_a_title(written, text):
    with pytest.raises(GraphError, match=r"line 1: .* the only column"):
        list(read_rows(written(text)))


def test_quoted_cells_come_back_exactly(written):
    chance = random.Random(1)
    rows = [{name: "".join(chance.choices(' \t,"\nx', k=6)) + "y " for name in "abc"} for _ in range(200)]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(["abc", *(row.values() for row in rows)])
    assert list(read_rows(written(text.getvalue()))) == rows
    assert list(read_rows(written('a,b,c\n x , " y " , z \n'))) == [{"a": "x", "b": " y ", "c": "z"}]


def test_a_workbook_gives_the_sheet_with_the_expected_columns_as_text(tmp_path):
    table = [
        ["Orders"],
        [],
        ["Item", "count", "due", "paid"],
        ["whisk", 3, datetime.date(2026, 3, 4), True],
        ["pan", 0.1 + 0.2],
    ]
    path = write_workbook(tmp_path / "orders.ods", Notes=[["Read me"]], Orders=table)
    assert list(read_rows(path, ["item"])) == [
        {"item": "whisk", "count": "3", "due": "2026-03-04", "paid": "TRUE"},
        {"item": "pan", "count": "0.3", "due": "", "paid": ""},
    ]
    assert next(read_rows(path))["Item"] == "whisk"


def test_a_damaged_workbook_is_named(written):
    with pytest.raises(GraphError, match=r"rows\.xlsx: it cannot be read as a workbook"):
        list(read_rows(written(b"PK\x03\x04 cut off", "rows.xlsx")))
