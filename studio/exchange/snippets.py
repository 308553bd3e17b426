"""Ways to call a served or exported graph, ready to paste."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pprint import pformat
from urllib.parse import quote

from studio.base.values import Json
from studio.base.variables import as_text
from studio.document.secrets import names_a_secret
from studio.engine.reply import MESSAGE

TOKEN_VARIABLE = "STUDIO_TOKEN"


def without_secret_values(input: Mapping[str, Json]) -> dict[str, Json]:
    return {name: "…" if names_a_secret(name) else value for name, value in input.items()}


def command_for(to: str, out: Path, input: Mapping[str, Json]) -> str:
    """The command that runs an export. Empty for a picture."""
    program = {"python": ["python"], "bundle": ["studio", "run"]}.get(to)
    options = ["--input", json.dumps(without_secret_values(input), ensure_ascii=False)] if input else []
    return shlex.join([*program, str(out), *options]) if program else ""


@dataclass(frozen=True)
class Snippets:
    url: str
    graph: str
    input: Mapping[str, Json]
    needs_token: bool
    """A snippet names the token's variable, and never holds its value."""
    files: Sequence[tuple[str, str]] = ()
    """An input's name and a path. They are uploaded, as a server takes no path."""

    def by_title(self) -> dict[str, str]:
        """A chat client can give nothing but `message`."""
        chat = {"OpenAI client": self._openai()} if self.input.keys() <= {MESSAGE} and not self.files else {}
        return {"curl": self._curl(), "Python": self._python(), **chat, "MCP client": self._mcp()}

    @property
    def _runs(self) -> str:
        return f"{self.url}/graphs/{quote(self.graph, safe='')}/runs"

    def _curl(self) -> str:
        body = json.dumps({"input": self.input}, ensure_ascii=False)
        token = [f'-H "Authorization: Bearer ${TOKEN_VARIABLE}"'] * self.needs_token
        sent = ["-H 'Content-Type: application/json'", f"-d {shlex.quote(body)}"]
        if self.files:
            uploads = (f"{name}=@{json.dumps(path, ensure_ascii=False)}" for name, path in self.files)
            sent = [f"-F {shlex.quote(each)}" for each in uploads]
            sent += [f"--form-string {shlex.quote(f'{name}={text}')}" for name, text in self._texts().items()]
        return " \\\n  ".join([f"curl {shlex.quote(self._runs)}", *token, *sent])

    def _texts(self) -> dict[str, str]:
        return {name: as_text(value) for name, value in self.input.items()}

    def _python(self) -> str:
        token = f"""    headers={{"Authorization": f"Bearer {{os.environ['{TOKEN_VARIABLE}']}}"}},\n"""
        sent = f"json={pformat({'input': dict(self.input)}, width=100, sort_dicts=False)}"
        if self.files:
            opened = ", ".join(f"({name!r}, open({path!r}, 'rb'))" for name, path in self.files)
            sent = f"files=[{opened}]" + f",\n    data={self._texts()!r}" * bool(self.input)
        return (
            ("import os\n" * self.needs_token)
            + "import requests\n\nrun = requests.post(\n"
            + f"    {self._runs!r},\n    {sent},\n"
            + (token * self.needs_token)
            + ").json()\nprint(run.get('output') or run)"
        )

    def _openai(self) -> str:
        key = f"os.environ['{TOKEN_VARIABLE}']" if self.needs_token else "'unused'"
        message = {"role": "user", "content": str(self.input.get(MESSAGE, "Hello"))}
        return (
            ("import os\n" * self.needs_token)
            + f"from openai import OpenAI\n\nclient = OpenAI(base_url='{self.url}/v1', api_key={key})\n"
            + f"messages = [{message!r}]\n"
            + f"reply = client.chat.completions.create(model={self.graph!r}, messages=messages)\n"
            + "print(reply.choices[0].message.content)"
        )

    def _mcp(self) -> str:
        token = {"headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}} if self.needs_token else {}
        server = {"type": "http", "url": f"{self.url}/mcp", **token}
        return json.dumps({"mcpServers": {self.graph: server}}, indent=2, ensure_ascii=False)
