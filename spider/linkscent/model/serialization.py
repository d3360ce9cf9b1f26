"""Saves and loads arrays, and writes the folders that models live in. Nothing is pickled."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.errors import ModelError, SettingsError
from linkscent.core.outputs import is_vacant, whole_folder

Files: TypeAlias = Mapping[str, bytes]  # the content of each file of a model, by name

CARD = "README.md"
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def dump_arrays(values: Mapping[str, Any], *, compress: bool = True) -> bytes:
    """Return an .npz archive of named values: numpy arrays, CSR arrays, and lists that JSON can hold."""
    arrays: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, csr_array):
            arrays |= {f"{name}:{part}": getattr(value, part) for part in _SPARSE_PARTS}
        elif isinstance(value, list):
            arrays[f"{name}:json"] = np.frombuffer(json.dumps(value).encode(), np.uint8)
        else:
            arrays[name] = value
    archive = io.BytesIO()
    save = np.savez_compressed if compress else np.savez
    save(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def load_arrays(content: bytes) -> dict[str, Any]:
    """Return the values that `dump_arrays` was given. Raises ValueError if the archive is damaged."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
            arrays = dict(archive)
    except (EOFError, NotImplementedError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"its arrays can't be read ({error})") from None
    values: dict[str, Any] = {}
    for key, array in arrays.items():
        name, _, part = key.partition(":")
        if not part:
            values[name] = array
        elif part == "json":
            values[name] = json.loads(array.tobytes())
        elif part == "shape":
            data, indices, indptr = (arrays[f"{name}:{part}"] for part in _SPARSE_PARTS[:3])
            values[name] = csr_array((data, indices, indptr), shape=tuple(array))
    return values


def load_json(files: Files, name: str) -> Any:
    try:
        return json.loads(files[name])
    except ValueError:
        raise ValueError(f"{name} is not valid JSON") from None


@contextmanager
def reporting_damage(subject: str) -> Iterator[None]:
    """Turn any error from reading malformed files into a ModelError about `subject`, such as "The model in x"."""
    try:
        yield
    except (OSError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = str(error)
        if isinstance(error, KeyError):
            cause = f"{error} is missing"
        elif isinstance(error, OSError):
            cause = f"{error.filename}: {error.strerror}"
        raise ModelError(f"{subject} is damaged: {cause}. Copy or train it again.") from None


def check_destination(folder: Path, markers: Sequence[str]) -> None:
    """Refuse a folder unless it is vacant, or holds the kind of model that has the files named in `markers`."""
    if not is_vacant(folder) and not all((folder / name).is_file() for name in markers):
        raise SettingsError(f"{folder} exists and is not a {Path(markers[0]).stem}. Name a new or empty folder.")


def write_folder(files: Files, folder: Path, markers: Sequence[str]) -> None:
    """Write all the files or none, replacing only what `check_destination` allows."""
    try:
        with whole_folder(folder, lambda existing: check_destination(existing, markers)) as draft:
            for name, content in files.items():
                (draft / name).write_bytes(content)
    except OSError as error:
        raise ModelError(f"Can't write the model to {folder}: {error.strerror}.") from None


def facts_table(facts: Mapping[str, object]) -> str:
    """Return the Markdown table of a model card."""
    return "| Fact | Value |\n|---|---|\n" + "".join(f"| {name} | {value} |\n" for name, value in facts.items())
