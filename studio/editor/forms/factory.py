"""Picks the widget for a setting."""

from collections.abc import Callable

from studio.editor.forms import code, content, fields, paths, pickers, prompt, python, scalars, tables
from studio.editor.forms.base import Editor
from studio.editor.forms.context import FormContext
from studio.editor.forms.schema import Setting, kind_of

_PLAIN: dict[str, tables.MakeEditor] = {
    "text": scalars.TextEditor,
    "multiline": scalars.MultilineEditor,
    "number": scalars.NumberEditor,
    "flag": scalars.FlagEditor,
    "choice": scalars.ChoiceEditor,
    "target": scalars.TargetEditor,
    "field": scalars.FieldEditor,
    "expression": scalars.ExpressionEditor,
    "any": scalars.LooseEditor,
    "json": scalars.JsonEditor,
    "prompt": prompt.PromptEditor,
    "prompt-line": prompt.PromptLine,
    "prompt-json": prompt.JsonPrompt,
    "python": python.PythonEditor,
    "jinja": python.JinjaEditor,
    "code": code.CodeEditor,
    "file": code.FileEditor,
    "folder": paths.FolderEditor,
    "resource": pickers.ResourceEditor,
}
_NESTING: dict[str, Callable[[Setting, FormContext, tables.MakeEditor], Editor]] = {
    "list": tables.ListEditor,
    "table": tables.TableEditor,
    "object": tables.ObjectEditor,
    "content": content.ContentEditor,
    "keys": tables.KeysEditor,
    "inputs": fields.FieldsEditor,
    "outputs": fields.OutputsEditor,
    "paths": paths.PathsEditor,
    "memories": pickers.MemoriesEditor,
    "tools": pickers.ToolsEditor,
    "tool-names": pickers.ToolNamesEditor,
    "source": pickers.SourceEditor,
}


def editor_for(setting: Setting, context: FormContext) -> Editor:
    kind = kind_of(setting.schema)
    if kind == "object" and setting.nullable:
        return tables.OptionalEditor(setting, context, editor_for)
    return _NESTING[kind](setting, context, editor_for) if kind in _NESTING else _PLAIN[kind](setting, context)
