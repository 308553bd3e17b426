"""The Run panel: input, questions and result."""
