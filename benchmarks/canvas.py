"""Measures the real editor window beside NodeGraphQt, prints the ratios last, and exits 1 if one falls short.

Needs Linux and the `bench` dependency group. docs/performance.md explains each row.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORK = Path(__file__).with_name("canvas_work.py")
QUICK, FULL, SMALL, LARGE, AGENTS = 500, 1000, 200, 5000, 100
ROUNDS, QUICK_SECONDS = 3, 30
MOST_GROWTH, LEAST_FRAME_RATE = 3, 0.8
FRAME_SECONDS, LONGEST_WAIT = 1 / 60, 0.1
AGAINST_PEER = (
    ("open", "open", 8),
    ("zoom", "frame with all in view, zooming", 20),
    ("pan", "frame with all in view, panning", 20),
    ("drag", "frame while dragging 100 nodes", 5),
    ("memory", "added memory", 3),
)


def measure(kind, count, clock, checkout=None):
    with tempfile.TemporaryDirectory() as folder:
        environment = {"QT_QPA_PLATFORM": "offscreen", **os.environ, "STUDIO_HOME": folder, "TMPDIR": folder}
        environment |= {"PYTHONPATH": checkout} if checkout else {}
        command = [sys.executable, str(WORK), kind, str(count), clock]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    if done.returncode:
        sys.exit(f"the measurement '{kind} {count}' failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def shown(key, value):
    return f"{value / 1e6:,.1f} MB" if key == "memory" else f"{value * 1000:,.1f} ms"


def side_by_side(count, clock, seconds):
    """They take turns, so that a busy moment does not fall on one alone. Gives the best figures of each."""
    rounds, began = [], time.perf_counter()
    for done in range(1, ROUNDS + 1):
        rounds.append([measure(kind, count, clock) for kind in ("studio", "nested", "peer")])
        if (time.perf_counter() - began) * (done + 1) / done > seconds:
            break
    return [{key: min(each[key] for each in runs) for key in runs[0]} for runs in zip(*rounds, strict=True)]


def against_peer(count, clock, seconds):
    flat, nested, theirs = side_by_side(count, clock, seconds)
    for ours, graph in ((flat, f"{count:,} nodes"), (nested, f"{count:,} nodes in frames")):
        for key, title, target in AGAINST_PEER:
            print(f"{graph}, {title}: {shown(key, ours[key])}, NodeGraphQt {shown(key, theirs[key])}", flush=True)
            if count < FULL and (key == "pan" or (key == "drag" and ours is nested)):
                continue  # Panning is one copy of the window whatever the graph, and no small frame holds 100 nodes.
            ratio = theirs[key] / max(ours[key], 1e-9)
            yield ratio, f"at least {target}", ratio >= target, f"NodeGraphQt over ours, {graph}: {title}"


def waits(clock):
    for kind, count, limit in (("frames_and_edits", SMALL, FRAME_SECONDS), ("opening", LARGE, LONGEST_WAIT)):
        for key, seconds in measure(kind, count, clock).items():
            print(f"{key}, {count:,} nodes: {shown(key, seconds)}", flush=True)
            yield seconds / limit, "at most 1", seconds <= limit, f"over {shown(key, limit)}, {count:,} nodes: {key}"


def against_release(checkout, clock):
    rounds = [[measure("small_edits", SMALL, clock, each) for each in (None, checkout)] for _ in range(2)]
    ours, theirs = ({key: min(each[key] for each in runs) for key in runs[0]} for runs in zip(*rounds, strict=True))
    for key in ours:
        print(f"{key}, {SMALL} nodes: {shown(key, ours[key])}, the release {shown(key, theirs[key])}", flush=True)
        if "catching up" not in key:
            ratio = ours[key] / theirs[key]
            yield ratio, "at most 0.5", ratio <= 0.5, f"ours over the release's, {SMALL} nodes: {key}"


def growth(clock):
    small, large = measure("scale", SMALL, clock), measure("scale", LARGE, clock)
    for key in small:
        print(f"{key}: {shown(key, large[key])} at {LARGE:,} nodes, {shown(key, small[key])} at {SMALL}", flush=True)
        ratio = large[key] / small[key]
        yield ratio, f"at most {MOST_GROWTH}", ratio <= MOST_GROWTH, f"{LARGE:,} nodes over {SMALL}: {key}"


def streaming():
    rates = measure("streaming", AGENTS, "wall")
    print(f"{AGENTS} agents, {rates['pieces']:,.0f} pieces/s: {rates['busy']:.1f} frames/s, idle {rates['idle']:.1f}")
    ratio = rates["busy"] / rates["idle"]
    yield ratio, f"at least {LEAST_FRAME_RATE}", ratio >= LEAST_FRAME_RATE, "frame rate while streaming over idle"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the comparison with NodeGraphQt, on 500 nodes")
    parser.add_argument("--cpu", action="store_true", help="count the window's CPU time, for a busy machine")
    parser.add_argument("--release", metavar="CHECKOUT", help="only small edits, against a checkout of release 0.2")
    options = parser.parse_args()
    clock = "cpu" if options.cpu else "wall"
    if options.release:
        rows = list(against_release(options.release, clock))
    elif options.quick:
        rows = list(against_peer(QUICK, clock, QUICK_SECONDS))
    else:
        rows = list(against_peer(FULL, clock, math.inf))
        rows += [*waits(clock), *growth(clock), *streaming()]
    print()
    for ratio, target, met, title in rows:
        print(f"{'ok   ' if met else 'SHORT'} {ratio:7.2f}× ({target})  {title}")
    return 0 if all(met for _, _, met, _ in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
