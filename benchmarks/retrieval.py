"""Measures how well knowledge finds the right documents, as nDCG@10.

    python benchmarks/retrieval.py FOLDER [--model Xenova/all-MiniLM-L6-v2]

FOLDER holds `documents.json`, an object of id → text, and `questions.json`, a list of `{"text", "relevant": [id…]}`.
Each document becomes a file, and each question a run of a `retrieve` node. A document ranks as its best passage does.
"""

import argparse
import json
import math
import os
import statistics
import tempfile
from pathlib import Path

import studio

DEPTH = 10


def ndcg(ranked: list[str], relevant: set[str]) -> float:
    gains = [1 / math.log2(rank + 2) for rank in range(DEPTH)]
    found = sum(gain for gain, name in zip(gains, ranked, strict=False) if name in relevant)
    return found / sum(gains[: len(relevant)])


def quality(knowledge: studio.Knowledge, questions: list[dict], ids: list[str]) -> float:
    find = studio.NodeTemplate(studio.Retrieve, knowledge=knowledge)
    graph = studio.RootGraph("retrieval", [("find", find)], [("ENTRY", "find"), ("find", "EXIT")])
    scores = []
    for question in questions:
        passages = graph.invoke({"message": question["text"]})["passages"]
        ranked = list(dict.fromkeys(ids[int(Path(each["source"]).stem)] for each in passages))
        scores.append(ndcg(ranked, set(map(str, question["relevant"]))))
    return statistics.mean(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="also measure words fused with this local embedding model")
    args = parser.parse_args()
    documents = json.loads((args.folder / "documents.json").read_bytes())
    questions = [each for each in json.loads((args.folder / "questions.json").read_bytes()) if each["relevant"]]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["STUDIO_HOME"] = str(Path(scratch, "home"))
        (files := Path(scratch, "documents")).mkdir()
        for number, text in enumerate(documents.values()):
            (files / f"{number}.txt").write_text(text, encoding="utf-8")
        print(f"{len(documents):,} documents, {len(questions):,} questions")
        ways = {"words": None} | (
            {"words and vectors": studio.LocalEmbedding(model_name=args.model)} if args.model else {}
        )
        for name, embedding in ways.items():
            knowledge = studio.Knowledge(paths=[files], top_k=3 * DEPTH, embedding=embedding)
            print(f"{name}: nDCG@{DEPTH} {quality(knowledge, questions, list(documents)):.3f}", flush=True)


if __name__ == "__main__":
    main()
