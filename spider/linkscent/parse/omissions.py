"""Counts the files and records in the sources that gave no page."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

ASSETS = "pictures, media, styles and scripts"
MAX_KINDS = 12
_ASSET_TYPE = re.compile(r"^(?:image|audio|video|font)/|/css|script|font|wasm")
_ASSET_SUFFIX = re.compile(
    r"\.(?:png|jpe?g|gif|svg|webp|avif|heic|ico|bmp|tiff?|mp[34]|m4a|wav|og[gv]|flac|webm|mov|woff2?|[ot]tf|eot"
    r"|s?css|m?js|map|wasm)"
)


@dataclass
class Omissions:
    skipped: dict[str, str] = field(default_factory=dict)  # pages that can't be read: the reason for each URL
    passed_over: Counter[str] = field(default_factory=Counter)  # what is no page: how many of each kind


def kind_of_file(suffix: str) -> str:
    if _ASSET_SUFFIX.fullmatch(suffix := suffix.lower()):
        return ASSETS
    if suffix in (".db", ".db-wal", ".db-shm", ".lock"):  # often the very one that is being written
        return "database and lock files"
    return f"{suffix[:20]} files" if suffix else "files without an extension"


def kind_of_record(content_type: str) -> str:
    name = content_type.partition(";")[0].strip().lower()[:80]
    return ASSETS if _ASSET_TYPE.search(name) else f"records of type {name}"


def summary(passed_over: Mapping[str, int]) -> str:
    """The commonest kinds first, but assets last, since nobody takes them for pages."""
    kinds = sorted(((kind, count) for kind, count in passed_over.items() if kind != ASSETS), key=lambda it: -it[1])
    rest = [("other kinds", sum(count for _, count in kinds[MAX_KINDS:])), (ASSETS, passed_over.get(ASSETS, 0))]
    return "; ".join(f"{kind} ({count:,})" for kind, count in [*kinds[:MAX_KINDS], *rest] if count)
