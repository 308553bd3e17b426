"""Skills, web tools and signing in, in the window."""

from PySide6.QtGui import QDesktopServices

from studio.base.problems import Place
from studio.editor.canvas.view import Canvas
from studio.editor.inspector.resource_dialog import open_resource
from studio.edits import kind_for_files
from tests.support.canvas import body
from tests.support.editor import dialog, drop_files, wait_until
from tests.support.inspector import press_button, said
from tests.support.oauth_server import OAuthServer, browse
from tests.support.running import agent, line


def test_a_skill_that_is_dropped_on_an_agent_becomes_its_tool(window, open_graph, tmp_path):
    (folder := tmp_path / "skills/menus").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Plans menus.\n---\nStart with soup.")
    session = open_graph(**line(agent("cook")))
    canvas = window.findChild(Canvas)
    assert drop_files(canvas, folder.parent, point=body(canvas, "cook"))
    assert session.document.data["resources"] == {"skills": {"type": "skills", "paths": ["skills"]}}
    assert session.document.data["nodes"][0]["config"]["tools"] == [{"$shared": "skills"}]
    wait_until(lambda: "menus: Plans menus." in said(dialog()))
    assert kind_for_files([folder], "memory").type_name == "knowledge"


def test_signing_in_and_out_from_the_form(window, open_graph, monkeypatch, memory_keyring):
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: browse(url.toString()))
    with OAuthServer() as private:
        session = open_graph(**line(agent("a")), resources={"crm": {"type": "mcp", "url": private.url}})
        open_resource(window, session, Place(session.path, resource="crm"))
        form = dialog()
        wait_until(lambda: "Sign in if" in said(form))
        press_button(form, "Sign in")
        wait_until(lambda: "You are signed in" in said(form))
        assert next(iter(private.access)) in str(memory_keyring.passwords)
        press_button(form, "Sign out")
        wait_until(lambda: "Sign in if" in said(form))
        assert not memory_keyring.passwords
        press_button(form, "Done")
