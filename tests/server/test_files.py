import base64

import pytest

from tests.support.graphs import graph, node

PNG = b"\x89PNG\r\n\x1a\n" + bytes(300)
INPUTS = {
    "invoice": "file",
    "more": {"type": "array", "items": "file", "default": []},
    "n": {"type": "integer", "default": 0},
}
READING = graph([node("r", "read_file", file="{invoice}")], inputs=INPUTS)


def url(content, kind="text/plain"):
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def test_a_file_is_sent_as_content_and_fetched_only_through_its_run(serve):
    served = serve(READING, "--max-body", "300", "--max-upload", "2000")
    run = served.run({"Idempotency-Key": "k"}, input={"invoice": url(b"x" * 900)}).json()
    file = run["output"]["invoice"]
    assert (file["name"], run["output"]["text"]) == ("invoice.txt", "x" * 900)
    assert served.run({"Idempotency-Key": "k"}, input={"invoice": url(b"x" * 900)}).json()["id"] == run["id"]
    refused = [served.run(input={"invoice": given}) for given in ("g.graph.json", file, url(b"x" * 3000), "y" * 400)]
    assert [each.status_code for each in refused] == [422, 422, 413, 413]
    parts = [("invoice", ("../a.txt", b"one")), ("more", ("b.png", PNG)), ("more", ("c.png", PNG))]
    other = served.http.post("/graphs/g/runs", files=parts, data={"n": "3", "thread": "t"}).json()
    output = other["output"]
    assert [output["text"], output["n"], *(each["name"] for each in output["more"])] == ["one", 3, "b.png", "c.png"]
    own, foreign = (served.http.get(f"/runs/{each['id']}/files/{file['$blob']}") for each in (run, other))
    assert (own.content, own.headers["content-disposition"][:10], foreign.status_code) == (
        b"x" * 900,
        "attachment",
        404,
    )


@pytest.mark.parametrize("inputs", [{}, {"inputs": {"message": "string"}}])
def test_a_chat_clients_pictures_and_files_reach_the_model(serve, server, inputs):
    content = [{"type": "text", "text": "See?"}, {"type": "image_url", "image_url": {"url": url(PNG, "image/png")}}]
    content += [{"type": "file", "file": {"filename": "a [1].txt", "file_data": url(b"77 euros")}}]
    served = serve(graph([node("a", "agent")], **inputs))
    reply = served.http.post(
        "/v1/chat/completions", json={"model": "g", "messages": [{"role": "user", "content": content}]}
    )
    text, image = server.requests[0]["messages"][-1]["content"]
    assert (reply.status_code, image["image_url"]["url"]) == (200, url(PNG, "image/png"))
    assert "77 euros" in text["text"] and "file:" not in text["text"]


def test_a_chat_clients_file_goes_to_the_file_input(serve):
    content = [{"type": "file", "file": {"filename": "a.txt", "file_data": url(b"77 euros")}}]
    request = {"model": "g", "messages": [{"role": "user", "content": content}]}
    reply = serve(READING).http.post("/v1/chat/completions", json=request)
    assert "77 euros" in reply.json()["choices"][0]["message"]["content"]
