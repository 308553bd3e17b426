"""Limits that keep a damaged or runaway file from taking the machine. All lie well above real use."""

MAX_FILE_BYTES = 128_000_000
MAX_JSON_DEPTH = 400
"""Levels of brackets in a file. One level of containers takes three."""
MAX_CONTAINER_DEPTH = 100
MAX_NODES = 250_000
"""Nodes after templates and modules are expanded."""
MAX_VALUE_SIZE = 64_000_000
"""Roughly the characters that one field takes as JSON."""
MAX_VALUE_DEPTH = 200
PATTERN_SECONDS = 1.0
