"""A classifier as a folder: arrays and JSON, with a format version, a checksum and a card."""

import json
import zlib
from pathlib import Path
from typing import get_args

from linkscent.classify.classifier import Classifier
from linkscent.classify.features import Features, Source, Weighting
from linkscent.classify.network import LogisticNetwork
from linkscent.core.errors import ModelError
from linkscent.model.serialization import (
    CARD,
    dump_arrays,
    facts_table,
    load_arrays,
    load_json,
    reporting_damage,
    write_folder,
)
from linkscent.parse.tag_tree import PageCounts

FORMAT = 1
MANIFEST, ARRAYS = "classifier.json", "arrays.npz"
MARKERS = (MANIFEST, ARRAYS)
_PARTS = ("weights", "biases", "outer")


def is_classifier(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def save_classifier(classifier: Classifier, folder: Path) -> None:
    features = classifier.features
    arrays = {"scales": features.scales, "groups": classifier.groups, "calibration": classifier.calibration}
    for name, network in (("network", classifier.network), ("gate", classifier.gate)):
        if network:
            arrays |= {f"{name}_{part}": getattr(network, part) for part in _PARTS}
    archive = dump_arrays(arrays)
    manifest = {"format": FORMAT, "facts": classifier.facts, "labels": classifier.labels, "hints": classifier.hints}
    manifest |= {"exclusive": classifier.exclusive, "source": features.source, "weighting": features.weighting}
    manifest |= {"crc32": zlib.crc32(archive), "features": features.names}
    files = {ARRAYS: archive, MANIFEST: json.dumps(manifest).encode(), CARD: _card(classifier).encode()}
    write_folder(files, folder, MARKERS)


def load_classifier(folder: str | Path) -> Classifier:
    """Return the `Classifier` that was saved in `folder`. Raises `ModelError` if it is missing or damaged."""
    if not is_classifier(folder := Path(folder)):
        raise ModelError(f"There is no classifier at {folder}. `linkscent classify LABELS --save FOLDER` writes one.")
    with reporting_damage(f"The classifier in {folder}"):
        files = {name: (folder / name).read_bytes() for name in MARKERS}
        manifest = load_json(files, MANIFEST)
        if manifest["format"] != FORMAT:
            raise ModelError(
                f"The classifier in {folder} has format {manifest['format']}. Upgrade linkscent to read it."
            )
        if zlib.crc32(files[ARRAYS]) != manifest["crc32"]:
            raise ValueError(f"{ARRAYS} doesn't match its checksum")
        arrays = load_arrays(files[ARRAYS])
        if manifest["source"] not in get_args(Source) or manifest["weighting"] not in get_args(Weighting):
            raise ValueError("its method is unknown")
        classifier = Classifier(
            manifest["labels"],
            manifest["exclusive"],
            Features(manifest["source"], manifest["weighting"], manifest["features"], arrays["scales"]),
            LogisticNetwork(*(arrays[f"network_{part}"] for part in _PARTS)),
            LogisticNetwork(*(arrays[f"gate_{part}"] for part in _PARTS)) if "gate_weights" in arrays else None,
            arrays["groups"],
            arrays["calibration"],
            dict(manifest["hints"]),
            dict(manifest["facts"]),
        )
        outputs = classifier.probabilities([PageCounts({}, {})]).shape
        if outputs != (1, len(classifier.labels)) or set(classifier.hints) != set(classifier.labels):
            raise ValueError("its parts don't fit each other")
    return classifier


def _card(classifier: Classifier) -> str:
    return (
        "# A linkscent classifier\n\nUse it with `linkscent classify FOLDER` or `linkscent crawl --classifier FOLDER`."
        " It holds the words of the pages it was trained on, and a few of their titles."
        f"\n\n{facts_table(classifier.facts)}"
    )
