import json

from studio.document.shipped import shipped
from tests.support.command import Command


def test_the_shipped_schema_is_the_one_that_the_command_prints(tmp_path):
    printed = Command(tmp_path)("schema").json
    is_current = printed == json.loads(shipped("graph.schema.json").read_text(encoding="utf-8"))
    assert is_current, "docs/architecture.md says how to write it anew"
