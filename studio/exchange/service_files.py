"""A file that makes the system start a server when its user logs in, and again whenever it ends."""

import os
import plistlib
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from studio.document.secrets import looks_like_a_secret, names_a_secret
from studio.sdk.plan import Plan
from studio.user.needs import needs_of
from studio.user.settings import home, load_settings

_PASSWORD = re.compile(r"(?<=://)([^/:@]*):[^/]*(?=@)|(?<=password=)[^&\s]+")
_OURS = re.compile(r"(STUDIO|OPENAI|ANTHROPIC)_(?!(GUEST_)?TOKEN$)\w+|(?i:(https?|no)_proxy)|PATH|SSL_CERT_FILE")
_OPTION = re.compile(r'--[\w-]+=[^"<]*')
_STOP_SECONDS = 75
"""A little more than the server's grace."""


class ServiceFile(NamedTuple):
    path: Path
    """Where the system looks for it."""
    text: str
    commands: str
    """What starts it, once it lies there."""


@dataclass(frozen=True)
class Service:
    name: str
    command: Sequence[str]
    folder: Path
    variables: Mapping[str, str]
    to_do: Sequence[str] = ()
    """What the user has to add, since the file holds no secret."""

    @classmethod
    def of(cls, plan: Plan, file: Path, command: Sequence[str], given: Mapping[str, str] = os.environ) -> "Service":
        """A service gets nothing of the environment that this process has, so it is told what the graph uses."""
        used = {need.name for need in needs_of(plan) if need.kind == "variable"}
        used |= {str(model.get("api_key_env")) for model in load_settings().models.values()}
        found = {name: value for name, value in sorted(given.items()) if name in used or _OURS.fullmatch(name)}
        keys = [name for name in found if names_a_secret(name) or (name in used and looks_like_a_secret(found[name]))]
        plain = {name: _PASSWORD.sub(r"\1", value) for name, value in found.items() if name not in keys}
        to_do = [f"Put {', '.join(keys)} in {file.parent / '.env'}."] * bool(keys)
        to_do += [f"Add the password to {name} in the file." for name in plain if plain[name] != found[name]]
        name = re.sub(r"[^\w.-]+", "-", plan.root.name, flags=re.A).strip("-") or "graph"
        return cls(f"studio-{name}", command, file.parent, {**plain, "STUDIO_HOME": str(home())}, to_do)

    def file(self, system: str = sys.platform) -> ServiceFile:
        return {"darwin": self._for_launchd, "win32": self._for_windows}.get(system, self._for_systemd)()

    def is_saved(self) -> bool:
        """Whether the system has a file with this command. Its variables may have been edited since."""
        file = self.file()
        saved = file.path.read_text(encoding="utf-8") if file.path.exists() else ""
        is_same_graph = (self.command[-1] in saved) == (self.command[-1] in file.text)
        return bool(saved) and is_same_graph and _OPTION.findall(saved) == _OPTION.findall(file.text)

    def _for_systemd(self) -> ServiceFile:
        def quoted(word: str) -> str:
            return '"{}"'.format(re.sub(r'[\\"]', r"\\\g<0>", word).replace("\n", r"\n").replace("%", "%%"))

        lines = ["[Unit]", f"Description={self.name}", "", "[Service]"]
        lines += [f"ExecStart={' '.join(map(quoted, self.command)).replace('$', '$$')}"]
        lines += ["WorkingDirectory=" + str(self.folder).replace("%", "%%").replace("\n", " ")]
        lines += [f"Environment={quoted(f'{name}={value}')}" for name, value in self.variables.items()]
        # Only the server is asked to end, so that it can wait for the commands that its runs have started.
        lines += ["Restart=always", "RestartSec=5", "KillMode=mixed", f"TimeoutStopSec={_STOP_SECONDS}"]
        lines += ["", "[Install]", "WantedBy=default.target", ""]
        commands = f"systemctl --user daemon-reload\nsystemctl --user enable --now {self.name}\nloginctl enable-linger"
        return ServiceFile(Path.home() / f".config/systemd/user/{self.name}.service", "\n".join(lines), commands)

    def _for_launchd(self) -> ServiceFile:
        job = {
            "Label": self.name,
            "ProgramArguments": list(self.command),
            "WorkingDirectory": str(self.folder),
            "EnvironmentVariables": dict(self.variables),
            "KeepAlive": True,
            "ExitTimeOut": _STOP_SECONDS,
            "StandardErrorPath": str(Path.home() / f"Library/Logs/{self.name}.log"),
        }
        path = Path.home() / f"Library/LaunchAgents/{self.name}.plist"
        commands = f"launchctl bootstrap gui/$(id -u) {shlex.quote(str(path))}"
        return ServiceFile(path, plistlib.dumps(job, sort_keys=False).decode(), commands)

    def _for_windows(self) -> ServiceFile:
        def quoted(word: str) -> str:
            return '"{}"'.format(" ".join(word.replace('"', "").replace("%", "%%").splitlines()))

        lines = ["@echo off", "chcp 65001 >nul", f"cd /d {quoted(str(self.folder))}"]
        lines += [f"set {quoted(f'{name}={value}')}" for name, value in self.variables.items()]
        lines += [":again", " ".join(map(quoted, self.command)), "timeout /t 5 >nul", "goto again", ""]
        path = Path.home() / f"AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup/{self.name}.cmd"
        return ServiceFile(path, "\r\n".join(lines), f'"{path}"')
