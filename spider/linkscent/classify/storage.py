"""A classifier as a folder: plain arrays and JSON, with a format version and a card. Nothing is pickled."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import get_args

import numpy as np

from linkscent.classify.classifier import Classifier
from linkscent.classify.features import Features, Source, Weighting
from linkscent.classify.methods import Network
from linkscent.core.errors import ModelError
from linkscent.model import storage as model_storage
from linkscent.parse.tag_tree import PageCounts

FORMAT = 1
MANIFEST, ARRAYS = "classifier.json", "arrays.npz"
MARKERS = (MANIFEST, ARRAYS)
_PARTS = ("weights", "biases", "outer")


def is_classifier(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def save_classifier(classifier: Classifier, folder: Path) -> None:
    features, arrays = classifier.features, io.BytesIO()
    networks = {"network": classifier.network} | ({"gate": classifier.gate} if classifier.gate else {})
    parts = {f"{name}_{part}": getattr(network, part) for name, network in networks.items() for part in _PARTS}
    np.savez_compressed(
        arrays, scales=features.scales, groups=classifier.groups, calibration=classifier.calibration, **parts
    )
    manifest = {"format": FORMAT, "facts": classifier.facts, "labels": classifier.labels, "hints": classifier.hints}
    manifest |= {"exclusive": classifier.exclusive, "source": features.source, "weighting": features.weighting}
    manifest |= {"crc32": zlib.crc32(arrays.getvalue()), "features": features.names}
    contents = {
        ARRAYS: arrays.getvalue(),
        MANIFEST: json.dumps(manifest).encode(),
        model_storage.CARD: _card(classifier).encode(),
    }
    model_storage.write_folder(contents, folder, MARKERS)


def load_classifier(folder: str | Path) -> Classifier:
    """The classifier in a folder that `classify` wrote."""
    if not is_classifier(folder := Path(folder)):
        raise ModelError(f"There is no classifier at {folder}. `linkscent classify LABELS --save FOLDER` writes one.")
    try:
        manifest, body = json.loads((folder / MANIFEST).read_bytes()), (folder / ARRAYS).read_bytes()
        if manifest["format"] != FORMAT:
            raise ModelError(
                f"The classifier in {folder} has format {manifest['format']}. Upgrade linkscent to read it."
            )
        if zlib.crc32(body) != manifest["crc32"]:
            raise ValueError(f"{ARRAYS} doesn't match its checksum")
        with np.load(io.BytesIO(body)) as arrays:
            network, gate = (
                Network(*(arrays[f"{name}_{part}"] for part in _PARTS)) if f"{name}_weights" in arrays else None
                for name in ("network", "gate")
            )
            features = Features(manifest["source"], manifest["weighting"], manifest["features"], arrays["scales"])
            rest = arrays["groups"], arrays["calibration"], dict(manifest["hints"]), dict(manifest["facts"])
        if not network or features.source not in get_args(Source) or features.weighting not in get_args(Weighting):
            raise ValueError("its method is unknown")
        classifier = Classifier(manifest["labels"], manifest["exclusive"], features, network, gate, *rest)
        outputs = classifier.probabilities([PageCounts({}, {})]).shape
        if outputs != (1, len(classifier.labels)) or set(classifier.hints) != set(classifier.labels):
            raise ValueError("its parts don't fit each other")
    except (OSError, LookupError, TypeError, ValueError, AttributeError, RecursionError, zipfile.BadZipFile) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(f"The classifier in {folder} is damaged: {cause}. Copy or train it again.") from None
    return classifier


def _card(classifier: Classifier) -> str:
    facts = "".join(f"| {name} | {value} |\n" for name, value in classifier.facts.items())
    return (
        "# A linkscent classifier\n\nUse it with `linkscent classify FOLDER` or `linkscent crawl --classifier FOLDER`."
        " It holds the words of the pages it was trained on, and a few of their titles."
        f"\n\n| Fact | Value |\n|---|---|\n{facts}"
    )
