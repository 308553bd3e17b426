"""Makes a bundle, and proves that it stands on its own."""

import io
import json
import os
import re
import shlex
import tempfile
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from studio.base.files import read_env
from studio.base.problems import GraphError, Place, Problem, StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.document.secrets import names_a_secret
from studio.document.storage import load_document
from studio.document.tree import with_root
from studio.exchange.bundle.contents import Contents
from studio.exchange.bundle.opening import BUNDLE_FORMAT, MANIFEST
from studio.exchange.bundle.requirements import pinned
from studio.materialize.build import materialize
from studio.materialize.flow import input_fields
from studio.runs.identity import id_for
from studio.sdk.plan import Plan
from studio.sdk.resource import Need
from studio.user.needs import needs_of

_SHORTEST_SECRET = 8
_KEY = re.compile(
    rb"\b(?:sk-[\w-]{20,}|AIza[\w-]{30,}|gh[pous]_\w{30,}|AKIA[0-9A-Z]{16})|-----BEGIN [A-Z ]*PRIVATE KEY"
)
_DOCKERFILE = """\
FROM python:3.12-slim
WORKDIR /app
COPY requirements.txt agent_graph_studio-*.whl ./
RUN pip install --no-cache-dir --find-links . -r requirements.txt "agent-graph-studio[serve]"
RUN useradd --create-home studio && install -d -o studio /data
COPY --chown=studio graph graph
USER studio
ENV STUDIO_HOME=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT {command}
"""


def bundle_of(
    document: Document, plan: Plan, vars: Mapping[str, Json], *, default_model: bool
) -> tuple[bytes, list[Problem]]:
    """The zip and its warnings. `default_model` says whether an agent relies on the user's default model."""
    needs = list(needs_of(plan))
    # It unpacks to another folder each time, so only an id keeps its conversations from one version to the next.
    contents = Contents(with_root(document, {"id": id_for(document)}), plan, needs)
    _refuse_secrets(contents.files, document.folder)
    moved = _needs_when_moved(contents, vars)
    requirements, missing = pinned(contents.packages)
    extras = {
        MANIFEST: _manifest(contents),
        "requirements.txt": "".join(f"{line}\n" for line in requirements),
        "Dockerfile": _DOCKERFILE.format(
            command=json.dumps(["studio", "serve", str(contents.graph), "--host", "0.0.0.0"])
        ),
        "README.txt": _instructions(plan, contents, moved, vars, default_model=default_model),
    }
    files = {**{PurePosixPath(name): text.encode() for name, text in extras.items()}, **contents.files}
    message = "the code imports '{}', which is not installed here, so requirements.txt lacks it"
    return _zipped(files), [
        *contents.warnings,
        *(Problem(message.format(name), severity="warning") for name in missing),
    ]


def bare_bundle(document: Document, plan: Plan, vars: Mapping[str, Json]) -> tuple[bytes, list[str], list[Problem]]:
    """The zip without the parts that are for people; the packages that it uses here; and its warnings."""
    contents = Contents(document, plan, needs_of(plan))
    _refuse_secrets(contents.files, document.folder)
    _needs_when_moved(contents, vars)
    files = {PurePosixPath(MANIFEST): _manifest(contents).encode(), **contents.files}
    return _zipped(files), sorted(name for name in contents.packages if find_spec(name)), contents.warnings


def _manifest(contents: Contents) -> str:
    return json.dumps({"format": BUNDLE_FORMAT, "graph": str(contents.graph)}, ensure_ascii=False) + "\n"


def _refuse_secrets(files: Mapping[PurePosixPath, bytes], folder: Path) -> None:
    """Code and prompts cannot be mended for the user, so a key in them stops the export."""
    variables = [*read_env(folder / ".env").items(), *os.environ.items()]
    known = {value: name for name, value in variables if names_a_secret(name) and _could_be_a_key(value)}
    for path, data in files.items():
        found = [(data.find(os.fsencode(value)), f"the value of {name}") for value, name in known.items()]
        found += [(match.start(), "what looks like a key") for match in _KEY.finditer(data)]
        for position, what in found:
            if position >= 0:
                place = Place(Path(path), line=data.count(b"\n", 0, position) + 1)
                raise GraphError(Problem(f"it holds {what}; read that from the environment, and export again", place))


def _could_be_a_key(value: str) -> bool:
    """Stand-ins for local servers, such as `not-needed`, are ordinary words."""
    return len(value) >= _SHORTEST_SECRET and any(map(str.isdigit, value)) and not value.startswith("/")


def _needs_when_moved(contents: Contents, vars: Mapping[str, Json]) -> list[Need]:
    """Checks the files in another folder and without a library, and returns what a run needs there."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, data in contents.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        plan = materialize(load_document(folder / contents.graph), vars=vars)
        needs = list(needs_of(plan))
        used = [*map(Path, plan.sources), *(need.file for need in needs if need.file)]
        faults = [str(problem) for problem in plan.errors]
        faults += [f"it reads {file}" for file in used if file.is_absolute() and not file.is_relative_to(folder)]
        if faults:
            reason = faults[0].replace(scratch, "the bundle")
            raise StudioError(f"the graph would not run from a bundle; write its paths without vars ({reason})")
    return needs


def _instructions(
    plan: Plan, contents: Contents, needs: Sequence[Need], vars: Mapping[str, Json], *, default_model: bool
) -> str:
    graph = contents.graph
    options = [f"--set {shlex.quote(f'{name}=...')}" for name in input_fields(plan)]
    options += [f"--var {shlex.quote(f'{name}=...')}" for name in vars]
    variables = [need.name for need in needs if need.kind == "variable"]
    if default_model:
        variables.append("STUDIO_MODEL, OPENAI_BASE_URL and OPENAI_API_KEY, unless you have a default model")
    lines = [
        f"{plan.root.name}: a graph for Agent Graph Studio",
        "",
        "Install into Python 3.11 or later. STUDIO stands for a wheel or a checkout of Agent Graph Studio.",
        "",
        "    python -m pip install -r requirements.txt STUDIO",
        "",
        "See what it would use, then run it. Both commands also take the zip itself.",
        "",
        f"    studio check {shlex.quote(str(graph))}",
        f"    {' '.join(['studio run', shlex.quote(str(graph)), *options])}",
        "",
        "Serve it over HTTP, as an OpenAI-compatible model and as an MCP tool:",
        "",
        f"    studio serve {shlex.quote(str(graph))}",
        "",
        "Or in a container. Put the wheel beside the Dockerfile, and STUDIO_TOKEN and the variables below in a file.",
        "",
        "    docker build -t graph .",
        "    docker run -p 8000:8000 -v graph-runs:/data --env-file FILE --stop-timeout 70 graph",
        *_listing("Set these in the environment, or in a .env file beside the graph:", variables),
        *_listing("It may read these files and folders, which are not in the bundle:", contents.left_out),
        *_listing("It starts these programs:", (need.name for need in needs if need.kind == "command")),
    ]
    return "\n".join(lines) + "\n"


def _listing(heading: str, items: Iterable[str]) -> list[str]:
    lines = [f"    {item}" for item in dict.fromkeys(items)]
    return ["", heading, "", *lines] if lines else []


def _zipped(files: Mapping[PurePosixPath, bytes]) -> bytes:
    """Without dates, so that the same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(files.items()):
            info = zipfile.ZipInfo(str(name))
            info.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
