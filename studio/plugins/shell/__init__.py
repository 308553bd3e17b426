"""Lets agents run commands."""

from studio import sdk
from studio.plugins.shell.confinement import Confinement
from studio.plugins.shell.programs import Finished, run_program
from studio.plugins.shell.source import Shell, ShellConfig


def register() -> None:
    sdk.register(Shell)
