"""The Python builder, and the one place that reads settings and assembles a run."""
