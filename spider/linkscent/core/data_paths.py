"""Finds the bundled data folders, and a private folder for caches."""

import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from linkscent.core.errors import SettingsError

Folder = Literal["configs", "mock_web", "models"]


def bundled(folder: Folder) -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "data" / folder
    return in_wheel if in_wheel.is_dir() else package.parents[1] / folder


def find_toml(name: str | Path, folder: Folder) -> Path:
    """The user's own file if there is one at `name`, or else the bundled file of that name."""
    presets = {path.stem: path for path in sorted(bundled(folder).glob("*.toml"))}
    if Path(name).is_file():
        return Path(name)
    if str(name) in presets:
        return presets[str(name)]
    raise SettingsError(f"'{name}' is neither a file nor a built-in name ({', '.join(presets)}).")


def cache_folder(*preferred: Path) -> Path | None:
    """The first that is writable and private: of these, the user's cache folder, and one among the temporary files."""
    folders = list(preferred)
    with suppress(OSError, RuntimeError):  # there may be no home
        folders.append(user_cache_path("linkscent"))
    with suppress(OSError):
        if sys.platform != "win32" and (temporary := Path(tempfile.gettempdir())) != Path.cwd():
            folders.append(temporary / f"linkscent-cache-{os.geteuid()}")
    for folder in filter(Path.is_absolute, folders):  # without a home, "~" stays as it is
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(real := folder.resolve(), os.W_OK) and _is_private(real):
                return real
    return None


if sys.platform == "win32":

    def _is_private(folder: Path) -> bool:
        """Modes mean nothing here, but a user's profile is closed to others."""
        return folder.is_relative_to(Path.home().resolve())

else:
    import grp
    import pwd

    def _is_private(folder: Path) -> bool:
        """Whoever may write to a folder above it could swap it for another, unless that one is sticky, like /tmp."""
        own = folder.stat()
        return (own.st_uid == os.geteuid() and not own.st_mode & 0o077) and all(
            it.st_uid in (0, own.st_uid) and (it.st_mode & stat.S_ISVTX or not _others_may_write(it))
            for it in map(Path.stat, folder.parents)
        )

    def _others_may_write(folder: os.stat_result) -> bool:
        if folder.st_mode & stat.S_IWOTH:
            return True
        with suppress(KeyError):  # many systems give each user a group of their own, and let it write
            group, user = grp.getgrgid(folder.st_gid), pwd.getpwuid(os.geteuid()).pw_name
            if {group.gr_name, *group.gr_mem} == {user}:
                return False
        return bool(folder.st_mode & stat.S_IWGRP)
