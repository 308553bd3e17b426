"""Measures the reading of documents against markitdown, and what a large file costs a run.

    python benchmarks/files.py FOLDER [--release CHECKOUT]

Reading is CPU time in one process, after one round that does the imports, as the least of three rounds. It counts the
files of FOLDER that both read, and no scans. Starting is the CPU time of a whole `studio run` of a graph without files.
"""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MEGABYTES, NODES = 50, 100


def reading(folder: Path) -> bool:
    from markitdown import MarkItDown

    from studio.plugins.documents import read_document

    peer = MarkItDown()
    readers: list[Callable[[bytes, Path], object]] = [
        lambda data, path: read_document(data, path.name, pictures=True),
        lambda data, path: peer.convert_stream(io.BytesIO(data), file_extension=path.suffix),
    ]
    files = {}
    for path in sorted(folder.rglob("*.*")):
        try:
            parts, _ = (read(path.read_bytes(), path) for read in readers)
        except Exception:
            continue
        files |= {} if path.suffix == ".json" or any(part.picture for part in parts) else {path: path.read_bytes()}

    def seconds(read: Callable[[bytes, Path], object]) -> float:
        began = time.process_time()
        for path, data in files.items():
            read(data, path)
        return time.process_time() - began

    ours, theirs = map(min, zip(*(map(seconds, readers) for _ in range(3)), strict=True))
    print(f"{len(files)} files: {ours:.2f} s, markitdown {theirs:.2f} s: 1/{theirs / ours:.1f} (target 1/5)")
    return ours * 5 <= theirs


def chain(folder: Path, nodes: int, **more: object) -> None:
    names = [f"n{number}" for number in range(nodes)]
    steps = [{"name": name, "type": "set", "config": {"values": {"step": name}}} for name in names]
    edges = [{"from": one, "to": other} for one, other in pairwise(["ENTRY", *names, "EXIT"])]
    (folder / "g.json").write_text(json.dumps({"format": 1, "name": "g", "nodes": steps, "edges": edges, **more}))


def run(folder: Path, home: str, *words: str, source: Path = ROOT) -> resource.struct_rusage:
    env = {**os.environ, "STUDIO_HOME": str(folder / home), "PYTHONPATH": str(source)}
    command = [sys.executable, "-P", "-m", "studio", "run", "g.json", *words]
    child = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage


def passing(folder: Path) -> bool:
    chain(folder, NODES, inputs={"file": "file"})
    peaks = []
    for size in (0, MEGABYTES):
        with (folder / "file.bin").open("wb") as file:
            file.writelines(os.urandom(10**6) for _ in range(size))
        peaks.append(run(folder, f"home{size}", "--set", "file=file.bin").ru_maxrss / 1000)
    stored = sum(each.stat().st_size for each in (folder / f"home{MEGABYTES}").rglob("*")) / 10**6
    added = peaks[1] - peaks[0]
    print(f"{MEGABYTES} MB through {NODES} nodes: {stored:.0f} MB stored, {added:.0f} MB more memory (target 100)")
    return stored < 1.5 * MEGABYTES and added < 100


def starting(folder: Path, release: Path) -> bool:
    chain(folder, 1)
    turns = [[run(folder, f"start{n}", source=each) for n, each in enumerate((ROOT, release))] for _ in range(10)]
    ours, theirs = (min(usage.ru_utime + usage.ru_stime for usage in side) for side in zip(*turns, strict=True))
    print(f"starting: {ours:.2f} s, the release {theirs:.2f} s: {ours / theirs:.2f}× (target 1)")
    return ours <= theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--release", type=Path, help="a checkout of the last release")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak of memory starts at its parent's, so this comes before the readers have grown.
        met = [passing(Path(scratch)), not args.release or starting(Path(scratch), args.release), reading(args.folder)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
