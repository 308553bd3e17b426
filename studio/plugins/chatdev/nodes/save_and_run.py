"""ChatDev's `code_save_and_run`: saves the files in a message, tries `main.py`, and sends the code with the outcome."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from studio.plugins.agent import APPROVE, REJECT
from studio.plugins.chatdev.code_tools import python_in
from studio.plugins.shell import Confinement, run_program
from studio.sdk import Host, PlannedNode, Question, Sink, StudioError
from studio.sdk.helpers import in_thread

WORKSPACE = "workspace"
_FILE = re.compile(r"^([^\n]+)\n```(?:python)?\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_TRIAL_SECONDS = 3
_SUCCESS = "The software run successfully without errors."
"""Word for word, since workflows test for it."""


async def saved_and_run(node: PlannedNode, text: str, limits: Confinement, sink: Sink, step: str) -> str:
    files = {name.strip(): code for name, code in _FILE.findall(text)}
    if not files or sink.host.dry_run:
        return text
    workspace = (node.folder_of("routes") / WORKSPACE).resolve()
    listing = "\n".join(f"{name}\n```python\n{code}\n```" for name, code in files.items())
    if fault := _outside(files, workspace):
        return f"{listing}\n\n{fault}"
    prompt = f"Save these files in {workspace}, and run main.py on your computer?\n\n{listing}"
    answer = await sink.ask(f"{step} approval", Question(prompt, (APPROVE, REJECT), purpose="approval"))
    if answer.value != APPROVE:
        reason = f" They said: {answer.reason}" if answer.reason else ""
        return f"{listing}\n\nThe user did not allow this code to run.{reason}"
    acts = not (sink.host.trial and limits.stays_inside)
    outcome = await sink.step(step, functools.partial(_try, files, workspace, limits, sink.host), side_effects=acts)
    return f"{listing}\n\n{outcome}"


def _outside(names: Iterable[str], workspace: Path) -> str:
    outside = [name for name in names if workspace not in (workspace / name.replace("\0", "")).resolve().parents]
    return f"Error: '{outside[0]}' is no file name inside the workspace" if outside else ""


async def _try(files: dict[str, str], original: Path, limits: Confinement, host: Host) -> str:
    workspace = await in_thread(lambda: host.working_folder(original, True))
    if fault := _outside(files, workspace):  # Earlier code may have left a link in a trial's copy.
        return fault
    for name, code in files.items():
        try:
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_text(code, encoding="utf-8")
        except (OSError, ValueError) as error:
            raise StudioError(f"cannot save '{name}' in {workspace}: {error}") from error
    command = [python_in(workspace), "-u", "-X", "utf8", "main.py"]
    ended = await run_program(command, workspace, _TRIAL_SECONDS, host, limits, errors_apart=True)
    # A game or a server that is still running has not failed.
    if ended.status == 0 or (ended.status is None and not ended.errors.strip()):
        return "\n\n".join(filter(None, [ended.output.strip(), _SUCCESS]))
    return ended.errors.replace(f"{workspace}/", "") or f"main.py ended with exit status {ended.status}"
