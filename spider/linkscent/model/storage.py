"""A factor model as files: arrays and JSON, with a format version, checksums and a card."""

import hashlib
import json
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.errors import ModelError
from linkscent.model import serialization
from linkscent.model.factor_model import Model
from linkscent.model.flow import Sample
from linkscent.model.kernels import FLOOR
from linkscent.model.serialization import (
    CARD,
    Files,
    dump_arrays,
    facts_table,
    load_arrays,
    load_json,
    reporting_damage,
)
from linkscent.text.tfidf import Vocabulary

FORMAT = 1
MANIFEST, ARRAYS, NAMES = "model.json", "arrays.npz", "vocabulary.json"

check_destination = partial(serialization.check_destination, markers=(MANIFEST, ARRAYS))
write_folder = partial(serialization.write_folder, markers=(MANIFEST, ARRAYS))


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
    arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in load_arrays(files[ARRAYS]).items()}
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
    with reporting_damage(f"The model in {folder}"):
        return {name: (folder / name).read_bytes() for name in (MANIFEST, ARRAYS, NAMES)}


def _card(model: Model) -> str:
    topics = "".join(f"{number}. {', '.join(words)}\n" for number, words in enumerate(model.factor_words(6), 1))
    return (
        "# A linkscent model\n\nUse it with `linkscent crawl --model FOLDER`. It holds the words, URLs and statistics"
        f" of the pages it was trained on, but not their text.\n\n{facts_table(model.facts)}"
        f"\n## Factors\n\n{topics}"
    )
