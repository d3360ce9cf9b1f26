"""A model as files: plain arrays and JSON, with a format version and a card. Nothing is pickled."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.errors import ModelError, SettingsError
from linkscent.core.outputs import is_vacant, whole_folder
from linkscent.model.factor_model import Model
from linkscent.model.flow import Sample
from linkscent.model.kernels import FLOOR
from linkscent.text.tfidf import Vocabulary

FORMAT = 1
MANIFEST, ARRAYS, NAMES, CARD = "model.json", "arrays.npz", "vocabulary.json", "README.md"
Files = Mapping[str, bytes]


def to_files(model: Model) -> dict[str, bytes]:
    arrays, sample, vocabulary = io.BytesIO(), model.sample, model.vocabulary
    np.savez_compressed(
        arrays,
        idf=vocabulary.idf,
        terms=model.terms,
        targets=model.targets,
        flow=model.flow,
        sample_pages=sample.pages,
        sample_links=sample.links.toarray().astype(np.float16),
        sample_owners=sample.owners,
    )
    names = {"terms": vocabulary.terms, "spellings": vocabulary.spellings, "targets": model.target_urls}
    # One line with no line end, so that no checkout can change its checksum.
    parts = {ARRAYS: arrays.getvalue(), NAMES: json.dumps(names, separators=(",", ":")).encode()}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()}
    manifest = {"format": FORMAT, "facts": model.facts, "sha256": checksums}
    return parts | {MANIFEST: json.dumps(manifest, indent=2).encode() + b"\n", CARD: _card(model).encode()}


def from_files(files: Files, where: str) -> Model:
    try:
        manifest = json.loads(files[MANIFEST])
        if manifest["format"] != FORMAT:
            raise ModelError(f"The model in {where} has format {manifest['format']}. Upgrade linkscent to read it.")
        for name in (ARRAYS, NAMES):
            if hashlib.sha256(files[name]).hexdigest() != manifest["sha256"][name]:
                raise ValueError(f"{name} doesn't match its checksum")
        return _assemble(files, dict(manifest["facts"]))
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        cause = f"{MANIFEST} is not valid JSON" if isinstance(error, json.JSONDecodeError) else cause
        raise ModelError(f"The model in {where} is damaged: {cause}. Copy or train it again.") from None


def _assemble(files: Files, facts: dict[str, object]) -> Model:
    names = json.loads(files[NAMES])
    with np.load(io.BytesIO(files[ARRAYS])) as archive:
        arrays = {name: np.ascontiguousarray(archive[name], np.float32) for name in archive.files}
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
        if arrays[name].shape != shape or not 0 <= arrays[name].min(initial=0) <= arrays[name].max(initial=0) < np.inf:
            raise ValueError(f"the array '{name}' doesn't fit the rest")
    if len(arrays["idf"]) != terms or not terms * factors or not ((owners >= 0) & (owners < pages)).all():
        raise ValueError("its parts don't fit each other")
    return Model(
        Vocabulary(names["terms"], names["spellings"], arrays["idf"]),
        np.maximum(arrays["terms"], FLOOR, out=arrays["terms"]),
        names["targets"],
        arrays["targets"],
        arrays["flow"],
        Sample(arrays["sample_pages"], csr_array(arrays["sample_links"]), owners.astype(np.int32)),
        facts,
    )


def read_folder(folder: Path) -> Files:
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"There is no model at {folder}. `linkscent train --out FOLDER` writes one.")
    try:
        return {name: (folder / name).read_bytes() for name in (MANIFEST, ARRAYS, NAMES)}
    except OSError as error:
        raise ModelError(f"The model in {folder} is damaged: {error.filename}: {error.strerror}.") from None


def check_destination(folder: Path, markers: Sequence[str] = (MANIFEST, ARRAYS)) -> None:
    """Refuse a place where saving would overwrite anything but a model of the kind that has these files."""
    if is_vacant(folder):
        return
    if not all((folder / name).is_file() for name in markers):
        raise SettingsError(f"{folder} exists and is not a {Path(markers[0]).stem}. Name a new or empty folder.")


def write_folder(files: Files, folder: Path, markers: Sequence[str] = (MANIFEST, ARRAYS)) -> None:
    try:
        with whole_folder(folder, lambda it: check_destination(it, markers)) as draft:
            for name, content in files.items():
                (draft / name).write_bytes(content)
    except OSError as error:
        raise ModelError(f"Can't write the model to {folder}: {error.strerror}.") from None


def _card(model: Model) -> str:
    facts = "".join(f"| {name} | {value} |\n" for name, value in model.facts.items())
    topics = "".join(f"{number}. {', '.join(words)}\n" for number, words in enumerate(model.factor_words(6), 1))
    return (
        "# A linkscent model\n\nUse it with `linkscent crawl --model FOLDER`. It holds the words, URLs and statistics"
        f" of the pages it was trained on, but not their text.\n\n| Fact | Value |\n|---|---|\n{facts}"
        f"\n## Factors\n\n{topics}"
    )
