"""Writes a text with Jinja."""

from collections.abc import Iterable

from pydantic import Field

from studio import sdk
from studio.sdk.helpers import parse_template


class TemplateConfig(sdk.NodeConfig):
    template: sdk.JinjaText = Field("", description="Jinja: {{ field }}, {% for item in list %} and {% if test %}.")
    output: str = Field(
        "text", min_length=1, description="The field that takes the text.", json_schema_extra={"x-fields": "writes"}
    )
    lenient: bool = sdk.folded(False, description="Write nothing for a field or key that is missing, and do not fail.")


class Template(sdk.Node):
    type_name = "template"
    label = "Text from a template"
    summary = "Writes a text from a Jinja template, with loops and conditions."
    icon = "text-box-edit-outline"
    Config = TemplateConfig
    config: TemplateConfig

    async def execute(self, state: sdk.State) -> sdk.NodeOutput:
        config = self.config
        return sdk.NodeOutput({config.output: parse_template(config.template, config.lenient).render(state)})

    @classmethod
    def check(cls, node: sdk.PlannedNode) -> Iterable[sdk.Problem]:
        try:
            parse_template(node.settings.template, node.settings.lenient)
        except sdk.StudioError as error:
            yield node.problem(str(error), "template")

    @classmethod
    def reads(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return () if node.settings.lenient else parse_template(node.settings.template, False).required

    @classmethod
    def writes(cls, node: sdk.PlannedNode) -> Iterable[str]:
        return [node.settings.output]

    @classmethod
    def badges(cls, node: sdk.PlannedNode) -> Iterable[sdk.Badge]:
        return [sdk.Badge("format-quote-open", text)] if (text := node.settings.template.strip()) else []
