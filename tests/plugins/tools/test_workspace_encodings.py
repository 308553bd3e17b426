import pytest

from studio.plugins.files.workspace import Workspace
from studio.sdk.tool import ToolError


@pytest.mark.parametrize("mark, encoding", [
    ("", "cp1252"), ("", "utf-8"), ("\ufeff", "utf-8"),
    ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"),
])  # fmt: skip
def test_an_edit_keeps_the_encoding_the_mark_and_the_line_ends(tmp_path, mark, encoding):
    (tmp_path / "menu.txt").write_bytes(f"{mark}Café du jour\r\ntarte\r\n".encode(encoding))
    Workspace(tmp_path).edit_file("menu.txt", "Café du jour\ntarte", "Café du jour\ncrème")
    assert (tmp_path / "menu.txt").read_bytes() == f"{mark}Café du jour\r\ncrème\r\n".encode(encoding)


def test_an_edit_that_the_encoding_cannot_hold_changes_nothing(tmp_path):
    (tmp_path / "menu.txt").write_bytes(data := "Café du jour".encode("cp1252"))
    with pytest.raises(ToolError, match="cp1252, which cannot hold '茶'"):
        Workspace(tmp_path).edit_file("menu.txt", "jour", "茶")
    assert (tmp_path / "menu.txt").read_bytes() == data


def test_a_search_names_the_files_that_it_could_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr("studio.plugins.files.workspace.MAX_FILE_BYTES", 50)
    (tmp_path / "big.log").write_text("refund\n" * 10)
    (tmp_path / "scan.pdf").write_bytes(b"%PDF-1.4\0refund")
    first, big, scan = Workspace(tmp_path).search_files("refund").splitlines()
    assert (
        first == "Nothing matches." and "'big.log' is larger" in big and "scan.pdf" in scan and "not plain text" in scan
    )
