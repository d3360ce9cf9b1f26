"""Finds the data folders, which sit under the package in a wheel and at the top of a checkout."""

from pathlib import Path
from typing import Literal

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
