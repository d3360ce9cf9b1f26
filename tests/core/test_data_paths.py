import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import linkscent
import unprivileged
from linkscent.core.data_paths import cache_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it sets file modes and XDG_CACHE_HOME")

PROGRAM = """import unprivileged
unprivileged.drop_privileges()
import numba
from linkscent.core import compilation
from linkscent.model import kernels
print(compilation._load(kernels.fold_rows.__wrapped__, True).stats.cache_path, repr(numba.config.CACHE_DIR))"""


@pytest.fixture
def places(tmp_path, monkeypatch):
    """The user's cache, and the folder of temporary files."""
    for name in ("cache", "tmp"):
        (tmp_path / name).mkdir(0o700)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "cache" / "linkscent", tmp_path / "tmp" / f"linkscent-cache-{os.geteuid()}"


def test_a_folder_that_others_could_change_is_passed_over(places):
    own, temporary = places
    assert cache_folder() == own
    own.parent.chmod(0o777)
    temporary.parent.chmod(0o1777)
    assert cache_folder() == temporary
    temporary.chmod(0o777)
    assert cache_folder() is None


def test_a_folder_that_another_account_made_first_is_passed_over(places, monkeypatch):
    assert cache_folder() == places[0]
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert cache_folder() is None


@pytest.mark.parametrize("has_tmp", [True, False])
def test_a_read_only_installation_without_a_home_compiles(tmp_path, has_tmp):
    installed, temporary = tmp_path / "site", tmp_path / "tmp"
    shutil.copytree(Path(linkscent.__file__).parent, installed / "linkscent", ignore=shutil.ignore_patterns("__pyc*"))
    shutil.copy(unprivileged.__file__, installed)
    temporary.mkdir()
    temporary.chmod(0o1777 if has_tmp else 0o777)
    folders = [installed, *filter(Path.is_dir, installed.rglob("*"))]
    for folder in folders:
        folder.chmod(0o555)
    environment = {"HOME": str(installed / "none"), "TMPDIR": str(temporary), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=installed, env=environment, capture_output=True, text=True
    )
    for folder in folders:
        folder.chmod(0o755)
    assert done.stdout.startswith(f"{temporary}/linkscent-cache-" if has_tmp else "None"), done.stderr
    assert done.stdout.endswith(" ''\n")
