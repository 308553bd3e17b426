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
MAX_PATTERN_SIZE = 100_000
"""The length of a regular expression, and what its nested repeats multiply to."""
MAX_JSON_VALUES = 8_000_000
"""Values in one file. Each takes far more memory than the few characters that spell it."""
MAX_EXPRESSION_LENGTH = 100_000
MAX_EXPRESSION_DEPTH = 100
MAX_EXPRESSION_STEPS = 2_000_000
"""Items that one evaluation may loop over or build."""
EXPRESSION_SECONDS = 3.0
"""Processor time of one evaluation."""
MAX_INTEGER_BITS = 14_000
"""Python refuses to print integers of more than 4,300 digits."""
