"""Lets a plugin treat text, files, code and secrets as the product does."""

# ruff: noqa: F401
from studio.base.addresses import is_loopback, public_url, retry_after
from studio.base.causes import causes
from studio.base.code import Code, call_function, in_thread, python_program
from studio.base.code_files import load_source
from studio.base.encoding import decode, encoding_of, well_formed
from studio.base.expressions import parse_expression, parse_template
from studio.base.file_values import by_name, files_in, files_of, is_file, mentioned
from studio.base.files import parse_json, read_env, read_text, write_atomically
from studio.base.names import CALLER, GUESTS_FOLDER, as_name, endpoint, unique_name
from studio.base.patterns import compile_pattern, search
from studio.base.placeholders import escape, placeholders, render, render_value, required_fields
from studio.base.problems import choices_hint, suggestion
from studio.base.processes import child_process
from studio.base.reads import note_read
from studio.base.schemas import as_schema, schema_errors, schema_fault, schema_problem
from studio.base.sheets import SHEET_SUFFIXES, append_rows, sheet_bytes
from studio.base.spans import stack_of
from studio.base.values import YamlTable, freeze, kind_of, map_strings, strings_in, thaw
from studio.base.variables import as_text, variable_names
from studio.document.secrets import (
    header_secrets,
    looks_like_a_secret,
    names_a_secret,
    resource_without_secrets,
    url_secrets,
    variable_secrets,
)
from studio.sdk.importer import read_yaml
from studio.sdk.memory import holds_conversation
