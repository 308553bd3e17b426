import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the script is for Linux desktops")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    return tmp_path / "my home"


@pytest.fixture
def script(tmp_path):
    app = shutil.copytree(ROOT / "packaging/linux", tmp_path / "app")
    shutil.copytree(ROOT / "resources/icons", app / "share", dirs_exist_ok=True)
    (app / "studio").write_text("the app")
    return app / "install.sh"


def test_installing_again_and_uninstalling_leave_only_the_users_data(home, script):
    app = home / ".local/lib/agent-graph-studio"
    subprocess.run([script], check=True)
    subprocess.run([app / "install.sh"], check=True)
    assert (home / ".local/bin/studio").read_text() == "the app"
    assert f'Exec="{app}/studio" %f' in (home / ".local/share/applications/agent-graph-studio.desktop").read_text()

    data = home / ".local/share/agent-graph-studio"
    data.mkdir()
    subprocess.run([app / "install.sh", "--uninstall"], check=True)
    assert list(home.rglob("*studio*")) == [data]


def test_another_program_called_studio_is_left_alone(home, script):
    other = home / ".local/bin/studio"
    other.parent.mkdir(parents=True)
    other.write_text("another program")
    subprocess.run([script], check=True)
    subprocess.run([script, "--uninstall"], check=True)
    assert other.read_text() == "another program"
