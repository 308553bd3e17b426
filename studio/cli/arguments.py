"""Options that several commands share."""

from __future__ import annotations

import argparse
import contextlib
import gc
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from studio.base.encoding import decode
from studio.base.files import parse_json, read_json
from studio.base.problems import StudioError
from studio.base.values import Json, kind_of
from studio.cli.console import say, say_problems, typed_text
from studio.document.document import Document
from studio.document.storage import load_document
from studio.engine.execution.scope import Budget
from studio.materialize.given_vars import refuse_misspelt_vars
from studio.runs.identity import Identity, key_of_file
from studio.runs.runner import Runner
from studio.runs.spec import Setup
from studio.runs.stores import run_store
from studio.sdk.plan import Plan
from studio.sdk.store import Query
from studio.user.plans import plan_of

if TYPE_CHECKING:
    from studio.cluster.sender import Sender
    from studio.runs.recordings import Recorder, Replay

DEFAULT_QUEUE = "studio"


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a graph file, or a bundle")
    add_vars(parser)


def add_vars(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--var", type=pair, action="append", default=[], metavar="NAME=TEXT", help="set ${NAME}")


def add_fields(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--set", type=pair, action="append", default=[], metavar="KEY=TEXT", help="one field, as text")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="use a built-in stand-in in place of every model")
    parser.add_argument("--model", metavar="NAME", help="the saved model to use as the default")


def add_trial(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trial", action="store_true", help="ask the real models, but change nothing outside the run")


def add_live(parser: argparse.ArgumentParser, instead: str) -> None:
    parser.add_argument("--live", action="store_true", help=f"let side effects happen in {instead}")


def is_trial(args: argparse.Namespace, unless_live: bool = False) -> bool:
    given = vars(args)
    if asked := next((name for name in ("trial", "dry_run") if given.get(name)), ""):
        if given.get("live"):
            raise StudioError(f"--{asked.replace('_', '-')} changes nothing outside the run, so it cannot be --live")
        return True
    return bool(unless_live or given.get("replay")) and not given.get("live")


def add_budget(parser: argparse.ArgumentParser, scope: str = "") -> None:
    stop = "stop, resumably, at"
    parser.add_argument("--max-tokens", type=positive_integer, metavar="N", help=f"{stop} N tokens{scope}")
    parser.add_argument("--max-cost", type=positive_number, metavar="AMOUNT", help=f"{stop} this cost{scope}")


def read_budget(args: argparse.Namespace) -> Budget | None:
    return Budget(args.max_tokens, args.max_cost) if args.max_tokens or args.max_cost else None


def add_recording(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--record", type=Path, metavar="DIR", help="keep every call in this folder")
    either.add_argument("--replay", type=Path, metavar="DIR", help="answer from a recording, and contact nothing")


def open_recording(args: argparse.Namespace) -> tuple[Recorder | None, Replay | None]:
    if args.dry_run and (args.record or args.replay):
        raise StudioError("a dry run asks no model, so it can neither record nor replay")
    if not (args.record or args.replay):
        return None, None
    from studio.runs.recordings import Recorder, Replay

    return args.record and Recorder(args.record), args.replay and Replay(args.replay)


def is_replayed_whole(replay: Replay | None) -> bool:
    if replay and replay.other_defaults and not replay.missed:
        say(f"warning: the replies are those of {', '.join(sorted(replay.other_defaults))}, not of your default model")
    if replay and replay.missed:
        say(f"error: the recording {replay.folder} lacks requests of {', '.join(sorted(replay.missed)[:5])}")
    return not (replay and replay.missed)


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--temporal", metavar="HOST:PORT", help="send the work to the workers of this Temporal server")
    parser.add_argument("--queue", metavar="NAME", help=f"the workers' queue (default: {DEFAULT_QUEUE})")


def open_sender(args: argparse.Namespace) -> Sender | None:
    if args.temporal is None:
        if args.queue:
            raise StudioError("--queue needs --temporal HOST:PORT")
        return None
    if getattr(args, "replay", None):
        raise StudioError("a replay waits for no model, and its recording is on this machine: leave out --temporal")
    from studio.cluster.sender import Sender

    return Sender(run_store(), args.temporal, args.queue or DEFAULT_QUEUE, lambda text: say(f"warning: {text}"))


def open_runner(args: argparse.Namespace) -> Runner:
    if not (sender := open_sender(args)):
        return Runner()
    from studio.cluster.remote import RemoteRunner

    return RemoteRunner(sender)


def add_answers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--answers", type=Path, metavar="FILE", help="JSON: a barrier's name, path or * → its answers")


def pair(text: str) -> tuple[str, str]:
    name, equals, value = typed_text(text).partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError("expected NAME=TEXT")
    return name.strip(), value


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not '{text}'")
    return int(text)


def positive_number(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number above 0, such as 2.50, not '{text}'")


def number_from_zero(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number from 0, not '{text}'")


def share(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (value := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) <= 1:
            return value
    raise argparse.ArgumentTypeError(f"expected a share from 0 to 1, such as 0.9 or 90%, not '{text}'")


def open_graph(path: Path) -> Document:
    if path.suffix.lower() in (".yaml", ".yml"):
        raise StudioError(
            f"{path} is YAML; if it is Dify's or ChatDev's, first: studio import {path} -o NAME.graph.json"
        )
    if path.suffix.lower() == ".zip":
        from studio.exchange.bundle import open_bundle

        path = open_bundle(path)
    return load_document(path)


def open_plan(args: argparse.Namespace) -> tuple[Document, Plan]:
    document = open_graph(args.file)
    plan = plan_of(document, vars=dict(args.var))
    refuse_misspelt_vars(document, plan, dict(args.var))
    gc.freeze()  # These last as long as the process. Collecting a large plan at exit would add a fifth to the time.
    return document, plan


def open_setup(args: argparse.Namespace, trial: bool) -> Setup:
    document, plan = open_plan(args)
    say_problems(problem for problem in plan.problems if problem.severity == "warning")
    return Setup(document, plan, dict(args.var), args.model, args.dry_run, trial)


def identity_of(file: Path) -> Identity:
    """A file that is gone still has the runs that it made."""
    if file.exists():
        return Identity.of(open_graph(file))
    gone = Identity("", str(file), (key_of_file(str(file)),))
    if not next(run_store().entries(Query({"graph": gone.key})), None):
        raise StudioError(f"there is no graph file {file}, and nothing is stored of one")
    return gone


def read_input(source: str | None) -> dict[str, Json]:
    """`JSON`, `@FILE`, or `-` for standard input."""
    if source is None:
        return {}
    if source == "-":
        return _object(parse_json(decode(sys.stdin.buffer.read(), "standard input"), "standard input"), "the input")
    if source.startswith("@"):
        return _object(read_json(Path(source[1:]).expanduser()), source[1:])
    if not source.lstrip().startswith(("{", "[", '"')):
        raise StudioError("--input takes a JSON object, @FILE or -; for plain text use --set KEY=TEXT")
    return _object(parse_json(typed_text(source), "--input"), "--input")


def read_answers(path: Path | None) -> dict[str, Json] | None:
    return _object(read_json(path), str(path)) if path else None


def _object(value: Json, name: str) -> dict[str, Json]:
    if not isinstance(value, dict):
        raise StudioError(f"{name} must be a JSON object, but is {kind_of(value)}")
    return value
