"""Models as files: arrays and JSON, with a format version, checksums and a card. Nothing is pickled.

The first half serves every kind of model, and the second is the format of the factor model.
"""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Sparse
from linkscent.core.errors import ModelError, SettingsError
from linkscent.core.outputs import is_vacant, whole_folder
from linkscent.model.factor_model import Model
from linkscent.model.factor_space import Sample
from linkscent.model.kernels import FLOOR
from linkscent.text.tfidf import Vocabulary

Files: TypeAlias = Mapping[str, bytes]  # the content of each file of a model, by name

CARD = "README.md"
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")

FORMAT = 1  # of the factor model, whose files these are:
MANIFEST, ARRAYS, NAMES = "model.json", "arrays.npz", "vocabulary.json"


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


def check_destination(folder: Path, markers: Sequence[str] = (MANIFEST, ARRAYS)) -> None:
    """Refuse a folder unless it is vacant, or holds the kind of model that has the files named in `markers`."""
    if not is_vacant(folder) and not all((folder / name).is_file() for name in markers):
        raise SettingsError(f"{folder} exists and is not a {Path(markers[0]).stem}. Name a new or empty folder.")


def write_folder(files: Files, folder: Path, markers: Sequence[str] = (MANIFEST, ARRAYS)) -> None:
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


def to_files(model: Model) -> dict[str, bytes]:
    sample, vocabulary = model.sample, model.vocabulary
    arrays = {
        "idf": vocabulary.idf,
        "terms": model.terms,
        "targets": model.targets,
        "flow": model.flow,
        "sample_pages": sample.pages,
        "sample_links": sample.links.toarray().astype(np.float16),
        "sample_owners": sample.owners,
    }
    names = {"terms": vocabulary.terms, "spellings": vocabulary.spellings, "targets": model.target_urls}
    # One line with no line end, so that no checkout can change its checksum.
    parts = {ARRAYS: dump_arrays(arrays), NAMES: json.dumps(names, separators=(",", ":")).encode()}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()}
    manifest = {"format": FORMAT, "facts": model.facts, "sha256": checksums}
    return parts | {MANIFEST: json.dumps(manifest, indent=2).encode() + b"\n", CARD: _card(model).encode()}


def from_files(files: Files, where: str) -> Model:
    with reporting_damage(f"The model in {where}"):
        manifest = load_json(files, MANIFEST)
        if manifest["format"] != FORMAT:
            raise ModelError(f"The model in {where} has format {manifest['format']}. Upgrade linkscent to read it.")
        for name in (ARRAYS, NAMES):
            if hashlib.sha256(files[name]).hexdigest() != manifest["sha256"][name]:
                raise ValueError(f"{name} doesn't match its checksum")
        return _assemble(files, dict(manifest["facts"]))


def _assemble(files: Files, facts: dict[str, object]) -> Model:
    names = json.loads(files[NAMES])
    stored = load_arrays(files[ARRAYS])
    links = _sparse_halves(stored.pop("sample_links"))
    arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in stored.items()}
    terms, factors, pages = len(names["terms"]), len(arrays["flow"]), len(arrays["sample_pages"])
    owners = arrays["sample_owners"]
    shapes = {
        "idf": (len(names["spellings"]),),
        "terms": (terms, factors),
        "targets": (len(names["targets"]), factors),
        "flow": (factors, factors),
        "sample_pages": (pages, factors),
        "sample_links": (len(owners), factors),
    }
    # The compiled loops don't check bounds, so nothing out of shape may reach them.
    for name, shape in shapes.items():
        array, values = (links, links.data) if name == "sample_links" else (arrays[name], arrays[name])
        if array.shape != shape or not 0 <= values.min(initial=0) <= values.max(initial=0) < np.inf:
            raise ValueError(f"the array '{name}' doesn't fit the rest")
    if len(arrays["idf"]) != terms or not terms * factors or not ((owners >= 0) & (owners < pages)).all():
        raise ValueError("its parts don't fit each other")
    return Model(
        Vocabulary(names["terms"], names["spellings"], arrays["idf"]),
        np.maximum(arrays["terms"], FLOOR, out=arrays["terms"]),
        names["targets"],
        arrays["targets"],
        arrays["flow"],
        Sample(arrays["sample_pages"], links, owners.astype(np.int32)),
        facts,
    )


def _sparse_halves(dense: NDArray[np.float16]) -> Sparse:
    """Converts only the values that aren't zero, since numpy is slow at half precision."""
    dense = dense.astype(np.float16, copy=False)
    cells = np.flatnonzero(dense.view(np.uint16) != 0).astype(np.int32)
    return csr_array((dense.take(cells).astype(np.float32), np.divmod(cells, dense.shape[1])), dense.shape)


def read_folder(folder: Path) -> Files:
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"There is no model at {folder}. `linkscent train --out FOLDER` writes one.")
    with reporting_damage(f"The model in {folder}"):
        return {name: (folder / name).read_bytes() for name in (MANIFEST, ARRAYS, NAMES)}


def _card(model: Model) -> str:
    topics = "".join(f"{number}. {', '.join(words)}\n" for number, words in enumerate(model.factor_words(6), 1))
    return (
        "# A linkscent model\n\nUse it with `linkscent crawl --model FOLDER`. It holds the words, URLs and statistics"
        f" of the pages it was trained on, but not their text.\n\n{facts_table(model.facts)}"
        f"\n## Factors\n\n{topics}"
    )
