"""Edits: pure functions from a Document to a new one. A refused edit raises `StudioError`.

`scope` and `key` are declaration keys. A scope that takes its body from a template is edited in that template.
"""

from studio.edits.bodies import takes_delegates
from studio.edits.edges import add_edge, connection_problem, insert_on_edge, remove_edges, update_edge
from studio.edits.exits import ERROR, Exit, exit_taken, exits_of, kinds_with_exits, lead_exit
from studio.edits.fields import FieldRenamed, follow_input, follow_output, rename_field
from studio.edits.fragments import (
    adopt,
    copy_fragment,
    dump_fragment,
    parse_fragment,
    paste_fragment,
    template_fragment,
)
from studio.edits.fresh import is_empty_container, ready_for_use
from studio.edits.grouping import group, ungroup
from studio.edits.modules import extract_module, inline_module
from studio.edits.moving import move_into, move_out
from studio.edits.nodes import remove_nodes, rename_node
from studio.edits.paths import relative_path, relocate
from studio.edits.places import add_note, move_nodes, remove_notes, update_note
from studio.edits.resources import (
    conversation_memory,
    ensure_resource,
    fact_memory,
    give_resource,
    kind_for_files,
    resource_of_files,
    setting_for,
)
from studio.edits.rewiring import Restructured
from studio.edits.rules import add_rule, move_rule, remove_rule, set_only_here, update_rule
from studio.edits.settings import remove_resource, rename_resource, set_config, set_field, set_resource, set_var
from studio.edits.teams import welcome
from studio.edits.templates import (
    derive_template,
    detach,
    remove_template,
    rename_template,
    save_as_template,
    template_uses,
)
