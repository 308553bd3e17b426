"""Finds the examples, library, icons and schema that come with the product."""

from pathlib import Path


def shipped(*parts: str) -> Path:
    """A path under `resources/`, which lies beside the package in a checkout and inside it in a wheel."""
    package = Path(__file__).resolve().parent.parent
    beside = package.parent / "resources"
    in_checkout = (package.parent / "pyproject.toml").is_file() and beside.is_dir()
    return (beside if in_checkout else package / "resources").joinpath(*parts)
