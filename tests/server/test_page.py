"""The page, in a real browser."""

import threading

import httpx2
import pytest

from studio.base.shipped import shipped
from tests.support.browser import CHROMIUM, DRIVER, ENTER, ESCAPE, TAB, Browser
from tests.support.graphs import edge, graph, node, wires
from tests.support.model_server import Stream, calls, endless, error
from tests.support.served import TOKENS

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="it needs chromium and chromedriver")
OWNER, GUEST = (f"/#token={token}" for token in TOKENS.values())
BOT = graph(
    [node("a", "agent", memories=[{"$shared": "chat"}])],
    resources={"chat": {"type": "history_memory"}},
    inputs={"message": "string"},
)
MARKUP = "<img src=x onerror=alert(1)><b>bold"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.close()


@pytest.fixture
def page(chromium):
    chromium.look_like()
    chromium.devtools("Network.clearBrowserCookies")
    yield chromium
    chromium.open("about:blank")
    assert chromium.errors() == []


def say(page, text):
    page.type(".composer .line textarea", text + ENTER)


def test_a_reply_streams_as_markdown_and_is_found_again_after_a_reload(share, server, page):
    hold = threading.Event()
    server.script = [Stream(["**Two** years 😀", " yet"], hold=hold), "Yes."]
    page.open(share(BOT).url + GUEST)
    say(page, "How long?")
    page.find(".prose strong", "Two")
    assert "token" not in page.script("return location.href")
    page.reload()
    page.find("[aria-busy=true] .prose", "Two years 😀 yet")
    hold.set()
    page.find(".result", "Two years 😀 yet")
    say(page, "Really?")
    page.find(".result", "Yes.")
    assert (len(server.requests), server.said(1, "user")) == (2, "How long?\nReally?")
    page.click("New conversation")
    page.find(".chat.empty")
    page.type("button.entry", TAB + ENTER)
    page.find(".said", "Really?")


def test_another_guest_sees_no_earlier_conversation(share, page):
    served = share(BOT)
    page.open(served.url + GUEST)
    say(page, "I have gout.")
    page.find(".earlier a", "gout")
    address = page.script("return location.href")
    page.devtools("Network.clearBrowserCookies")
    page.open(address)
    say(page, "Hello")
    page.find(".earlier a", "Hello")
    assert "gout" not in page.text()


def test_a_run_is_followed_over_a_restart_of_the_server(share, server, page):
    server.script = [endless("Begun"), "Whole."]
    served = share(BOT)
    page.open(served.url + GUEST)
    say(page, "Hello")
    page.find(".prose", "Begun")
    served.kill()
    page.find("#offline")
    served.start(served.url.rpartition(":")[2])
    page.find(".result", "Whole.")
    assert not page.has("#offline")


def test_a_reply_is_stopped_and_a_failed_one_tried_again(share, server, page):
    server.script = [endless("On and on"), error(400, "the secret cause"), "Fine."]
    page.open(share(BOT).url + GUEST)
    say(page, "Hello")
    page.find(".prose", "On and on")
    page.click("Stop")
    assert server.client_left.wait(30)
    page.click("Try again")
    page.find(".failed", "did not work")
    assert "secret" not in page.text()
    page.click("Try again", ".failed button")
    page.find(".result", "Fine.")


def test_a_numbered_source_opens_its_passage(share, server, page, tmp_path):
    (tmp_path / "care.md").write_text(f"Descale the kettle\n**monthly**. {MARKUP}")
    shelf = {"shelf": {"type": "knowledge", "paths": ["care.md"]}}
    server.answer = "Monthly [1], not `a[1]` or [7]."
    page.open(share(graph([node("a", "agent", memories=[{"$shared": "shelf"}])], resources=shelf)).url + GUEST)
    say(page, "When do I descale the kettle?")
    page.click("1", ".prose button.cite")
    page.find("dialog", f"Descale the kettle monthly. {MARKUP}")
    page.press(ESCAPE)
    assert (page.has("dialog"), page.text("button.cite")) == (None, "1")


def test_replies_file_names_and_comments_stay_text_and_nothing_else_is_loaded(share, server, page, web, tmp_path):
    server.answer = f"{MARKUP} <script>alert(1)</script> ![cat]({web.url}/cat.png) [run](javascript:alert(1))"
    (upload := tmp_path / f"{MARKUP}.txt").write_text("The code is 4711.")
    served = share({**BOT, "description": MARKUP})
    page.open(served.url + GUEST)
    page.find(".introduction", MARKUP)
    page.attach(upload)
    say(page, MARKUP)
    page.click("Bad answer")
    page.type(".why input", MARKUP + ENTER)
    page.find(".comment", MARKUP)
    page.reload()
    for place in (".said p", ".said .chip", ".result", ".earlier a"):
        page.find(place, MARKUP)
    assert page.script("return document.querySelectorAll('img, #view b, #view script').length") == 0
    assert page.script("return [...document.querySelectorAll('#view a')].map((a) => a.href)") == [f"{web.url}/cat.png"]
    loaded = page.script("return performance.getEntriesByType('resource').map((each) => each.initiatorType)")
    assert (set(loaded), web.seen) == ({"fetch"}, [])
    assert "4711" in server.said(0, "user")
    assert served.command("runs", "--json", "--rating", "down").json[0]["comment"] == MARKUP


def test_a_bare_address_is_a_link_without_its_punctuation(share, server, page):
    server.answer = "See http://a.test/x?y=1. Or (https://b.test/Tide_(sea)), not `http://c.test` or javascript:d"
    page.open(share(BOT).url + GUEST)
    say(page, "Where?")
    page.find(".result", "y=1. Or (https")
    links = page.script("return [...document.querySelectorAll('.result a')].map((a) => [a.href, a.target])")
    assert links == [["http://a.test/x?y=1", "_blank"], ["https://b.test/Tide_(sea)", "_blank"]]


def test_a_form_is_made_from_the_inputs_and_its_file_is_downloaded(share, page, tmp_path):
    inputs = {
        "paper": "file",
        "copies": "integer",
        "size": {"enum": ["A4", "A5"], "default": "A5"},
        "urgent": "boolean",
    }
    order = node("n", "set", compute={"sheets": "copies * 2", "copy": "paper", "note": "[size, urgent]"})
    (upload := tmp_path / "brev på norsk.html").write_text("<script>alert(1)</script>")
    page.open(share(graph([order], inputs=inputs)).url + GUEST)
    page.attach(upload)
    page.type("[name=copies]", "1.200" + ENTER)
    assert "thousands" in page.script("return document.activeElement.validationMessage")
    page.clear("[name=copies]")
    page.type("[name=copies]", "21")
    page.press(TAB + TAB + " " + TAB + ENTER)
    page.find(".result", "Sheets\n42")
    assert "A5\nYes" in page.text(".result")
    page.click(upload.name, ".result button")
    page.until(lambda: (saved := page.downloads / upload.name).exists() and saved.read_text() == upload.read_text())


def test_what_is_refused_stays_in_the_box(share, server, page, tmp_path):
    (upload := tmp_path / "big.txt").write_text("x" * 9000)
    page.open(share(BOT, "--max-upload=4000", "--guest-rate=1").url + GUEST)
    page.attach(upload)
    say(page, "Read it")
    page.find(".fault", "3 kB")
    page.click("Remove big.txt")
    page.click("Send")
    page.find(".result")
    say(page, "And now?")
    page.find(".fault", "Too many")
    assert (page.script("return document.querySelector('textarea').value"), len(server.requests)) == ("And now?", 1)


def test_the_owner_approves_beside_the_document(share, page):
    steps = [node("n", "set", values={"total": 99}), node("ok", "barrier", choices=["yes", "no"], edit=["total"])]
    served = share(graph(steps, inputs={"invoice": "file"}))
    page.open(served.url + GUEST)
    page.attach(shipped("examples", "invoices", "harbour-supplies.pdf"))
    page.click("Start")
    page.find(".waiting")
    assert not page.has("button", "Yes") and not page.has("a", "Inbox")
    result = page.script("return location.hash")[1:]
    page.open(served.url + OWNER)
    page.click("Inbox")
    page.click("harbour-supplies.pdf", "a.card")
    page.find(".paper img")
    paper, question = (
        page.script(f"return document.querySelector('{each}').getBoundingClientRect()")
        for each in (".paper", ".question")
    )
    assert paper["right"] < question["left"] and question["top"] < paper["bottom"]
    page.clear("[name=total]")
    page.type("[name=total]", "116,5")
    page.click("Yes")
    page.find(".result", "116.5")
    page.open(f"{served.url}{GUEST}&{result}")
    page.find(".result", "116.5")


def test_the_owner_sees_a_tools_arguments_once_and_can_change_them(share, server, page, tmp_path):
    tools = {"f": {"type": "files", "approve": ["write_file"]}}
    server.script = [calls(("write_file", {"path": "a.txt", "content": "Draft"})), "Written."]
    served = share(graph([node("a", "agent", tools=[{"$shared": "f"}])], resources=tools))
    served.guest().post("/graphs/g/runs", json={"input": {"message": "Write it"}})
    page.open(f"{served.url}{OWNER}&inbox=")
    page.click("Write it", "a.card")
    page.type("[name=content]", " two")
    assert page.text(".asked") == "Run the tool write_file?"
    page.click("Approve")
    page.find(".result", "Written.")
    assert [each.read_text() for each in tmp_path.glob("workspace/.guests/*/a.txt")] == ["Draft two"]
    assert not page.has("button", "Bad answer")


def test_a_guest_answers_a_question_that_is_put_to_the_caller(share, page):
    served = share(graph([node("size", "barrier", prompt="Which size?", ask="caller")], inputs={"message": "string"}))
    page.open(served.url + GUEST)
    say(page, "A shirt")
    page.type(".question textarea", "Large")
    assert served.owner.get("/page/inbox").json() == []
    page.click("Answer")
    page.find(".result", "Large")


@pytest.mark.parametrize(("scheme", "back"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(27, 29, 34)")])
def test_it_fits_a_phone(share, server, page, scheme, back):
    server.answer = f"{'long' * 80}\n\n```\n{'code ' * 80}\n```\n\n{'|cell' * 30}|\n{'|-' * 30}|"
    page.look_like(360, 700, scheme)
    page.open(share(BOT).url + GUEST)
    say(page, "word" * 60)
    page.find(".result table")
    widths = page.script("return [...document.querySelectorAll('html, .scroller')].map((each) => each.scrollWidth)")
    assert max(widths) <= 360 and page.script("return getComputedStyle(document.body).backgroundColor") == back
    assert not page.has(".earlier a")
    page.click("Menu")
    page.find(".earlier a", "word")


def test_without_a_token_it_asks_for_one(share, page):
    served = share(BOT)
    page.open(f"{served.url}/#token=old")
    page.find(".fault", "not valid")
    page.type("input", TOKENS["STUDIO_GUEST_TOKEN"] + ENTER)
    page.find(".composer")


def test_a_server_without_tokens_has_the_page_too(serve, server, page):
    server.answer = "Hi"
    served = serve(BOT)
    page.open(served.url)
    say(page, "Hello")
    page.find(".result", "Hi")
    assert httpx2.get(served.url, headers={"Host": "elsewhere.example"}, trust_env=False).status_code == 403


def test_a_guest_is_told_that_a_turned_down_draft_left_no_reply(share, page):
    steps = [node("n", "set", values={"message": "90% off"}), node("ok", "barrier", choices=["yes", "no"])]
    served = share(graph(steps, [*wires("ENTRY n ok"), edge("ok", "EXIT", choice="yes")], inputs={"message": "string"}))
    page.open(served.url + GUEST)
    page.type("textarea", "A discount?\n")
    page.find(".waiting")
    served.owner.post(f"/runs/{served.owner.get('/page/inbox').json()[0]['id']}/answers", json={"answer": "no"})
    page.find(".note", "without a reply")
    assert "90%" not in page.script("return document.body.innerText")
