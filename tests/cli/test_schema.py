import json

from studio.base.shipped import shipped


def test_the_shipped_schema_is_the_one_that_the_command_prints(studio):
    printed = studio("schema").json
    is_current = printed == json.loads(shipped("graph.schema.json").read_text(encoding="utf-8"))
    assert is_current, "docs/architecture.md says how to write it anew"
