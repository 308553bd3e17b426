import os
import subprocess

_ALONE = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *words):
    """Without the settings of whoever runs the tests."""
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
    done = subprocess.run(command, cwd=folder, env=os.environ | _ALONE, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def commit_all(folder):
    for words in (["init"], ["add", "-A"], ["commit", "-m", "state"]):
        git(folder, *words)
