import pytest

from studio.document import reading
from studio.document.problems import GraphError
from studio.document.reading import decode, parse_json, read_env, read_json
from studio.document.rows import read_rows

TEXT = "Genève – “naïve” für 5 €\nÇa déçoit, não, «\xa0café…\xa0»\n"


@pytest.fixture
def written(tmp_path):
    def write(data, name="rows.csv"):
        path = tmp_path / name
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, line_end):
    assert decode(TEXT.replace("\n", line_end).encode(encoding), "f") == TEXT


@pytest.mark.parametrize("data, cause", [
    ("a\n评审结果".encode("gbk"), "line 2: the text encoding"), ("Привет".encode("cp1251"), "encoding"),
    ("café".encode("mac-roman"), "encoding"), ("café".encode("cp850"), "encoding"),
    ("é".encode() + "é".encode("cp1252"), "mixed"), ("abc".encode("utf-16")[:-1], "UTF-16, but is damaged"),
    (b"PK\x03\x04", "Excel workbook"), (b"some text\0and more of it", "NUL"),
])  # fmt: skip
def test_an_encoding_that_would_be_a_guess_is_refused(data, cause):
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
    ("A=1\n\nA=hush", "line 3: A is repeated"), ('A=1\nB="hush', "line 2: expected"), ("A: hush", "line 1"),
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
    ("r.csv", "a,b\n1,2\nTotal\n", "line 3"),
    ("r.csv", "a,,b\n1,2,3\n", "column 2"), ("r.jsonl", '{"a": 1}\n\n{"a" 2}', "line 3"), ("r.jsonl", "[1]", "object"),
])  # fmt: skip
def test_a_bad_row_names_its_line(written, name, text, cause):
    with pytest.raises(GraphError, match=cause):
        list(read_rows(written(text, name)))


def test_an_accent_far_into_a_large_file_decides_its_encoding(written):
    rows = list(read_rows(written(b"a,b\n" + (b"x" * 500 + b",y\n") * 3000 + "é,z\n".encode("cp1252"))))
    assert (len(rows), rows[-1]) == (3001, {"a": "é", "b": "z"})
