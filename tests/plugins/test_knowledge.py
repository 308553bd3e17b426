import asyncio
import itertools
import json
import os
import random
import re
import shutil
import unicodedata
import zipfile

import pytest

import studio
from studio.document.document import Document
from studio.materialize.build import materialize
from studio.plugins.knowledge import extra, indexing, library, reading, splitting
from studio.plugins.knowledge.scanning import Scan
from studio.plugins.knowledge.terms import codes_in
from studio.runs.citations import cited_sources
from studio.runs.spec import ForkPoint
from studio.user.needs import needs_of
from tests.support.command import Command
from tests.support.graphs import failure, new_run, node, output, play, resume_run, stored, traced
from tests.support.knowledge import (
    DOCS,
    EmbeddingServer,
    local_model,
    locked_pdf,
    pdf,
    searching,
    word,
    workbook,
    write,
)
from tests.support.model_server import Raw, calls, error

HANDBOOK = {"refunds.md": "We refund within 30 days.", "post.txt": "Parcels leave on Mondays."}


@pytest.fixture
def kb(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "kb", HANDBOOK)
    return tmp_path / "kb"


@pytest.fixture
def embedder():
    with EmbeddingServer() as made:
        yield made


def found(query, **config):
    library._loaded.clear()  # As a new process would be.
    return output(searching(**config), {"message": query})["passages"]


def sources(query, **config):
    return [each["source"] for each in found(query, **config)]


def notes(trace, kind):
    return [event.data["details"] for event in trace.events if event.event == "note" and event.data["kind"] == kind]


@pytest.mark.parametrize(
    ("name", "content", "text", "page"),
    [
        (
            "a.md",
            "# Kettle\n## Lid\nTwist.\n\nCare\n----\nA descaler.\n```\n# code\n```",
            "Kettle > Care\n\nA descaler.\n```\n# code\n```",
            None,
        ),
        (
            "a.HTML",
            "<script>descaler</script><h1>Care</h1><p>A <a href=x>descaler</a> &amp; time",
            "Care\n\nA descaler & time",
            None,
        ),
        (
            "a.docx",
            word("Care", "Monthly.", ["descaler", "2 g"]),
            "Care\n\nMonthly.\n\n|  |  |\n| --- | --- |\n| descaler | 2 g |",
            None,
        ),
        ("a.pdf", pdf("Unpack it.", "Use a descaler."), "Use a descaler.", 2),
        ("a.txt", "Détartrer: descaler\r\nà chaud".encode("utf-16"), "Détartrer: descaler\nà chaud", None),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("a.") else "",
)
def test_passages_follow_headings_and_pages(kb, name, content, text, page):
    write(kb, {f"deep/{name}": content})
    assert [(each["source"], each["text"], each["page"]) for each in found("descalers")] == [
        (f"kb/deep/{name}", text, page)
    ]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("返品は三十日以内に可能です", "返品できますか"),
        ("订单可以申请退款", "怎么退款"),
        ("환불은 가능합니다", "환불"),
        ("สามารถคืนสินค้าได้", "คืนสินค้า"),
        ("Гарантия на чайники", "ЧАЙНИК"),
        ("वारंटी दो साल है", "वारंटी"),
        (unicodedata.normalize("NFD", "Größe für Café"), "cafe"),
        ("The ﬁl\xadter", "filter"),
        ("To be or not to be", "not to be"),
        ("A kettle", 'text:"kettle AND (^ * -'),
    ],
)
def test_any_script_is_found_and_a_query_is_only_words(kb, text, query):
    write(kb, {"a.txt": text})
    assert sources(query) == ["kb/a.txt"]


@pytest.mark.parametrize("above", ["", "Rates of 2026,,\n,,\n"])
def test_each_passage_of_a_table_has_its_header_and_whole_rows(kb, above):
    write(kb, {"a.csv": above + "Place,Postage,Days\n" + "".join(f"Town {n},{n},2\n" for n in range(400))})
    texts = [each["text"] for each in found("town", top_k=100)]
    assert len(texts) > 3 and all("| Place | Postage | Days |" in text for text in texts)
    assert sorted(int(n) for text in texts for n in re.findall(r"Town \d+ \| (\d+) \| 2 \|", text)) == [*range(400)]


def test_a_source_names_its_sheet(kb):
    write(kb, {"a.xlsx": workbook({"Stock": [["item"], ["lid"]], "Old_prices": [["item"], ["samovar"]]})})
    assert [(each["sheet"], each["text"][:10]) for each in found("samovar")] == [("Old_prices", "Old_prices")]


@pytest.mark.parametrize("code", ["T-200", "KT-12-34", "4711/08", "VX70", "2.4.1"])
@pytest.mark.parametrize("by_meaning", [False, True])
def test_an_exact_code_comes_first(kb, embedder, code, by_meaning):
    pieces = " ".join(reversed(re.findall(r"[A-Z]+|\d+", code)))
    write(kb, {f"{n}.md": f"Pump seal price: {pieces}. " * 3 for n in range(15)})
    write(kb, {"right.md": f"Money back for {code}. " + "Other things are said here. " * 30})
    assert sources(f"pump seal price {code.lower()}?", **embedder.settings() if by_meaning else {})[0] == "kb/right.md"


def test_amounts_and_ordinals_are_no_codes():
    long = f"3{'d' * 50}2"
    assert codes_in(f"The 2nd 10-day-old 1.5 or 5kg in 2026: A1B, {long}") == {"a1b", long}


def test_feedback_only_reorders_passages_that_hold_a_word_of_the_query(kb):
    write(kb, {f"{n}.md": "Kettle lid hinge spring" for n in range(15)} | {"other.md": "hinge spring"})
    assert len(sources("kettle lid", top_k=50)) == 15


def test_what_cannot_be_read_is_named_and_the_rest_is_served(kb, monkeypatch):
    monkeypatch.setattr("studio.plugins.documents.reading.MAX_TEXT_BYTES", 1000)
    monkeypatch.setattr("studio.plugins.documents.scans._engine", lambda: None)
    bad = {
        "cut.pdf": (b"%PDF-1.4\n", "damaged"),
        "locked.pdf": (locked_pdf(), "encrypted"),
        "scan.pdf": (pdf(None), "scan"),
        "partly.pdf": (pdf("Text", None), "page 2 is a scan"),
        "cut.docx": (word("a", "b", ["c"])[:900], "damaged"),
        "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        "huge.txt": ("x " * 501, "size limit"),
        "binary.txt": (b"\x7fELF\x02\0\0\0" + bytes(range(256)), "not plain text"),
        "old.pages": (b"x", "not read"),
    }
    write(kb, {name: content for name, (content, _) in bad.items()})
    for _ in range(2):
        trace = play(searching(), {"message": "refund"})
        said = {each["message"].split()[0].strip(":"): each["message"] for each in notes(trace, "log")}
        assert [name for name, (_, cause) in bad.items() if cause not in said[f"kb/{name}"]] == []
        assert trace.output["passages"][0]["source"] == "kb/refunds.md"


def test_batches_and_experiments_name_a_skipped_document_once_also_when_results_are_kept(kb):
    write(kb.parent, {"kb/cut.pdf": "%PDF-1.4", "rows.csv": "message\nrefund\nparcel\n"})
    (command := Command(kb.parent)).write("g.graph.json", searching())
    command.write("t.eval.json", {"format": 1, "graph": "g.graph.json", "rows": "rows.csv"})
    for words in [("batch", "g.graph.json", "rows.csv", "-o", "out.jsonl")] * 2 + [("eval", "t.eval.json")]:
        assert command(*words).stderr.count("warning: kb/cut.pdf was skipped") == 1


def test_hidden_files_are_never_indexed(kb):
    write(kb, dict.fromkeys([".env", ".notes.md", ".git/a.md", "~$a.txt", "../outside.md"], "hunter"))
    for name, target in {"env.txt": ".env", "out.md": "../outside.md", "loop": "."}.items():
        (kb / name).symlink_to(target)
    assert sources("hunter", paths=["kb", "kb/.env", "kb/.git/a.md", "kb/.git", "kb/env.txt"]) == []


def test_a_missing_path_or_library_is_refused_before_the_run(kb, monkeypatch):
    with pytest.raises(studio.StudioError, match="no file or folder 'gone'"):
        found("x", paths=["kb", "gone"])
    (command := Command(kb.parent)).write("g.graph.json", searching(paths=["gone"]))
    assert "no file or folder 'gone'" in command("check", "g.graph.json", status=2).stdout
    monkeypatch.setattr(extra, "find_spec", lambda name: None if name == "tantivy" else name)
    with pytest.raises(studio.StudioError, match=r"tantivy.*\[knowledge\]"):
        found("x")


def test_the_index_follows_random_changes_and_reads_only_them(kb, monkeypatch):
    read, dice, files = [], random.Random(3), {}
    found("start")
    monkeypatch.setattr(indexing, "read_sections", lambda file: read.append(file.name) or reading.read_sections(file))
    for turn in range(15):
        name, read[:] = f"{dice.randrange(4)}.md", []
        if name in files and dice.random() < 0.4:
            (kb / name).unlink()
            del files[name]
        else:
            files[name] = f"apple {turn:02}"
            write(kb, {name: files[name]})
            os.utime(kb / name, (1, 1))
        assert {each["source"][3:]: each["text"] for each in found("apple")} == files
        assert read == [name] * (name in files)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[::-1], lambda data: data.replace(b"\x80?", b"\0\0"), None]
)
def test_damage_to_any_part_of_the_index_is_mended(kb, studio_home, embedder, damage):
    expected = found("money on Mondays", **embedder.settings())
    for number in range(len(list(studio_home.glob("knowledge/**/*.*")))):
        part = sorted(studio_home.glob("knowledge/**/*.*"), key=lambda part: (part.suffix, part.name))[number]
        library._loaded.clear()
        part.write_bytes(damage(part.read_bytes())) if damage else part.unlink()
        assert found("money on Mondays", **embedder.settings()) == expected, part.name


def test_an_index_that_was_cut_off_while_saving_is_mended(kb, monkeypatch):
    found("start")
    write(kb, {"new.md": "apple"})
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "write_atomically", lambda *_: (kb / "nowhere").read_bytes())
        assert "cannot write the search index" in failure(searching(), {"message": "apple"})
    assert sources("apple") == ["kb/new.md"]


def test_each_text_is_embedded_once_for_each_model(kb, embedder):
    assert sources("money", **embedder.settings()) == ["kb/refunds.md"]
    (kb / "refunds.md").rename(kb / "moved.md")
    assert sources("money", **embedder.settings()) == ["kb/moved.md"]
    assert len(embedder.texts) == 2 + 2 + 1, "the passages, the queries, and one passage that tests the model"
    assert sources("money", **embedder.settings("other")) == ["kb/moved.md"]
    embedder.width = 3
    assert sources("money", **embedder.settings("other")) == ["kb/moved.md"]
    assert len(embedder.texts) == 12


def test_embedding_goes_on_where_it_failed(kb, embedder):
    write(kb, {f"{n}.txt": f"note {n}" for n in range(40)})
    embedder.script = [error(429, "slow", {"Retry-After": "0"}), embedder.answer, error(400, "no credit")]
    assert "no credit" in failure(searching(**embedder.settings()), {"message": "money"})
    embedder.requests.clear()
    assert sources("money", **embedder.settings()) == ["kb/refunds.md"]
    assert len(embedder.texts) == 10 + 2


@pytest.mark.parametrize("vectors", [[[1]], [[1], [1, 2]], [[1], [None]], ["a", "b"], [[], []]])
def test_vectors_that_do_not_fit_are_an_error(kb, embedder, vectors):
    embedder.script = [Raw(json.dumps({"data": [{"embedding": each} for each in vectors]}))]
    assert "one vector" in failure(searching(**embedder.settings()), {"message": "money"})


def test_a_dry_run_searches_by_words_and_contacts_nothing(kb, embedder):
    passages = output(searching(**embedder.settings()), {"message": "parcel"}, dry_run=True)["passages"]
    assert ([each["source"] for each in passages], embedder.requests) == (["kb/post.txt"], [])


def test_processes_that_index_at_once_pay_once(kb, embedder, tmp_path):
    command = Command(tmp_path)
    command.write("g.graph.json", searching(**embedder.settings()))
    runs = [command.start("run", "g.graph.json", "--set", "message=money") for _ in range(3)]
    assert all("kb/refunds.md" in str(run.communicate(timeout=100)[0]) for run in runs)
    assert sorted(request["input"] for request in embedder.requests if request["input"][0] != "money") in (
        [list(order)] for order in itertools.permutations(HANDBOOK.values())
    )


def test_a_model_that_cannot_be_had_is_a_clear_error(kb, tmp_path, server):
    command = Command(tmp_path, HF_ENDPOINT=server.url, HF_HOME=str(tmp_path / "hub"))
    write(tmp_path, {"broken/model.onnx": "x", "broken/tokenizer.json": "{}"})
    for name, cause in {
        "some/model": "could not be downloaded",
        "kb": "needs tokenizer.json",
        "broken": "be loaded",
    }.items():
        local = {"emb": {"type": "local_embedding", "model_name": name}}
        command.write("g.graph.json", searching(resources=local, embedding={"$shared": "emb"}))
        said = command("run", "g.graph.json", "--set", "message=x", status=1).stderr
        assert f"'{name}'" in said and cause in said and "Traceback" not in said


def test_an_agent_gets_passages_as_a_memory_and_as_a_tool(kb, default_model, server):
    server.script = [calls(("search_knowledge", {"query": "parcel"})), "Done."]
    trace = play(searching([node("a", "agent", memories=[DOCS], tools=[DOCS])]), {"message": "refund?"})
    assert "[1] kb/refunds.md\nWe refund" in server.requests[0]["messages"][0]["content"]
    assert server.said(1, "tool").startswith("[2] kb/post.txt\nParcels leave on Mondays.")
    assert [each["query"] for each in notes(trace, "passages")] == ["refund?", "parcel"]


@pytest.mark.parametrize(
    ("reply", "cited"),
    [
        ("On Mondays [2].", [(2, "kb/post.txt")]),
        ("Both【2】[1][7]", [(1, "kb/refunds.md"), (2, "kb/post.txt")]),
        ("Both [1-2]", [(1, "kb/refunds.md"), (2, "kb/post.txt")]),
        ("The documents do not say. Try `parcels[1]`.", []),
        ("See Post.txt.", [(None, "kb/post.txt")]),
    ],
)
def test_a_reply_has_as_sources_only_what_it_cites(kb, default_model, server, reply, cited):
    server.script = [calls(("search_knowledge", {"query": "parcel"}), ("search_knowledge", {"query": "refund"})), reply]
    trace = play(searching([node("a", "agent", memories=[DOCS], tools=[DOCS])]), {"message": "refund?"})
    assert "[1] kb/refunds.md" in server.said(1, "tool")
    assert [(each.number, each.passage["source"]) for each in cited_sources(trace)] == cited


@pytest.mark.parametrize("config", [{"knowledge": DOCS}, {"memories": [DOCS]}, {"tools": [DOCS]}])
def test_a_fork_searches_again_only_if_the_documents_changed(kb, default_model, config):
    data = searching([node("a", "retrieve" if "knowledge" in config else "agent", **config)])
    original, _ = stored(data, {"message": "refund"})

    def is_reused():
        trace = traced(run := new_run(Document(data), {"message": "refund"}, journal=True, fork=ForkPoint(original)))
        asyncio.run(run.execute())
        return trace.by_path["g>a"][0].reused

    assert is_reused()
    write(kb, {"new.md": "No refunds."})
    assert not is_reused()


def test_a_bundle_carries_the_documents_wherever_they_lie(kb, tmp_path):
    write(tmp_path, {"kb/.env": "A=1", "kb/song.mp3": "x", "app/faq.md": "A refund is quick."})
    command = Command(tmp_path)
    command.write("app/g.graph.json", searching(paths=["../kb", "faq.md"]))
    command("export", "app/g.graph.json", "--to", "bundle", "--out", "b.zip")
    shutil.rmtree(kb)
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        assert not [name for name in bundle.namelist() if name.endswith((".env", ".mp3"))]
        assert b"tantivy==" in bundle.read("requirements.txt")
    passages = json.loads(command("run", "b.zip", "--set", "message=refund").stdout)["passages"]
    assert {each["source"] for each in passages} == {"faq.md", "external/1/kb/refunds.md"}


def test_its_folders_and_its_model_are_needs(kb, embedder):
    needs = {(need.kind, need.name) for need in needs_of(materialize(Document(searching(**embedder.settings()))))}
    assert needs == {("folder", str(kb)), ("host", embedder.url)}


def test_python_declares_it(kb, embedder):
    docs = studio.Knowledge(
        paths=kb, embedding=studio.Shared(studio.OpenAIModel(model_name="e", base_url=embedder.url))
    )
    find = studio.NodeTemplate(studio.Retrieve, knowledge=docs)
    graph = studio.RootGraph("g", [("find", find)], [("ENTRY", "find"), ("find", "EXIT")])
    write(kb, {"cut.pdf": "%PDF"})
    with pytest.warns(UserWarning, match="cut.pdf"):
        assert graph.invoke({"message": "money"})["passages"][0]["source"] == "kb/refunds.md"


def test_a_long_line_loses_no_word_and_no_passage_is_too_long():
    dice = random.Random(5)
    words = [f"w{number}" + dice.choice(["", "", ".", "。"]) for number in range(12_000)]
    passages = [text for text, _ in splitting.passages_of([reading.Section(" ".join(words))])]
    assert {each for text in passages for each in text.split()} == set(words)
    assert max(map(len, passages)) <= splitting.PASSAGE_CHARACTERS


def test_a_local_model_finds_other_words_until_its_file_is_replaced(kb, tmp_path):
    local = {"embedding": {"$shared": "emb"}, "resources": {"emb": {"type": "local_embedding", "model_name": "tiny"}}}
    write(tmp_path / "tiny", local_model(money=(1, 0), refund=(1, 0), Parcels=(0, 1)))
    assert sources("money", **local) == ["kb/refunds.md"]
    write(tmp_path / "tiny", local_model(money=(1, 0), refund=(0, 1), Parcels=(1, 0)))
    assert sources("money", **local) == ["kb/post.txt"]


def test_a_resumed_agent_keeps_its_passages(kb, default_model, server):
    server.script = [error(400, "no"), "Done."]
    run_id, _ = stored(searching([node("a", "agent", memories=[DOCS])]), {"message": "refund"})
    write(kb, {"refunds.md": "No refund."})
    asyncio.run(resume_run(run_id).execute())
    assert server.requests[1] == server.requests[0]


def test_another_model_behind_the_same_name_is_noticed(kb, embedder):
    assert sources("money", **embedder.settings()) == ["kb/refunds.md"]
    embedder.turned = True
    assert sources("money", **embedder.settings()) == ["kb/refunds.md"]
    embedder.requests.clear()
    assert (sources("money", **embedder.settings()), len(embedder.requests)) == (["kb/refunds.md"], 1)


@pytest.mark.parametrize(("pooling", "vector"), [
    ({"pooling_mode": "cls"}, [4, 0]), ({"pooling_mode_lasttoken": True}, [0, 2]), ({"pooling_mode": "max"}, [4, 2]),
    ({"pooling_mode_mean_tokens": True}, [2, 1]), ({"pooling_mode": ["cls", "mean"]}, [4, 0, 2, 1]),
])  # fmt: skip
async def test_a_local_model_has_its_own_pooling_and_prefixes(tmp_path, pooling, vector):
    prompts = {"config_sentence_transformers.json": json.dumps({"prompts": {"query": "ask "}})}
    files = {**local_model(ask=(4, 0), cat=(0, 2)), "1_Pooling/config.json": json.dumps(pooling), **prompts}
    write(tmp_path / "tiny", files)
    for config, text in (({}, "cat"), ({"query_prefix": ""}, "ask cat")):
        model = await studio.LocalEmbedding(model_name="tiny", **config).open(None, tmp_path)
        await model.prepare()
        assert list((await model.embed([text], query=True))[0][0]) == vector


def test_each_kind_of_file_that_is_passed_over_is_named_once(kb):
    write(kb, {"a.wpd": "x", "b.WPD": "x", "c.json": "{}", "Thumbs.db": "x"})
    problems = Scan(kb.parent).add(["kb"]).problems
    assert sorted(problems) == ["kb/a.wpd", "kb/c.json"] and "2 files have .wpd" in problems["kb/a.wpd"]
