"""What the linker learned, as plain arrays and JSON. It is a cache: if it doesn't fit, it is learned again."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from linkscent.linker.anchor_index import AnchorIndex, Phrases, Senses, Targets
from linkscent.linker.model import LinkModel
from linkscent.model.regression import ConditionalLogit

FORMAT = 2  # raise it whenever the tables, the phrase keys or the evidence change
_PARTS = {
    "phrases": Phrases,
    "senses": Senses,
    "targets": Targets,
    "link": ConditionalLogit,
    "further": ConditionalLogit,
}


def to_files(knowledge: AnchorIndex, judges: LinkModel, basis: str) -> dict[str, bytes]:
    """`basis` identifies the pages and the model that it was learned from."""
    arrays: dict[str, Any] = {}
    lists = {}
    for part, record in (vars(knowledge) | vars(judges)).items():
        for field in fields(record) if part in _PARTS and record else ():
            name, value = f"{part}.{field.name}", getattr(record, field.name)
            if isinstance(value, list):
                lists[name] = value
            elif isinstance(value, csr_array):
                arrays |= {f"{name}.{piece}": getattr(value, piece) for piece in ("data", "indices", "indptr", "shape")}
            else:
                arrays[name] = value
    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)
    return {
        "basis": f"{FORMAT} {basis}".encode(),
        "lists.json": json.dumps(lists).encode(),
        "arrays.npz": archive.getvalue(),
    }


def from_files(files: Mapping[str, bytes], basis: str) -> tuple[AnchorIndex, LinkModel] | None:
    if files.get("basis") != f"{FORMAT} {basis}".encode():
        return None
    try:
        with np.load(io.BytesIO(files["arrays.npz"])) as archive:
            values = json.loads(files["lists.json"]) | dict(archive)
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        return None
    for name in [name.removesuffix(".indptr") for name in values if name.endswith(".indptr")]:
        data, indices, starts, shape = (values[f"{name}.{piece}"] for piece in ("data", "indices", "indptr", "shape"))
        values[name] = csr_array((data, indices, starts), shape=tuple(shape))

    def part(name: str) -> Any:
        names = [f"{name}.{field.name}" for field in fields(_PARTS[name])]
        return _PARTS[name](*map(values.get, names)) if names[0] in values else None

    knowledge = AnchorIndex(part("phrases"), part("senses"), part("targets"))
    return knowledge, LinkModel(part("link"), part("further"), len(knowledge.targets.urls))
