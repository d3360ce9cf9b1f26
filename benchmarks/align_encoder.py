"""Fit the linear map from the multilingual encoder's vectors to the English encoder's, on English texts alone."""

import argparse
import asyncio
import random
from pathlib import Path

import numpy as np

from linkscent.core.records import HTML
from linkscent.mockweb.transport import FOLDER_URL
from linkscent.parse.document import parse
from linkscent.parse.sources import read_source
from linkscent.text.encoder import ENGLISH, MULTILINGUAL, Encoder, MultilingualEncoder
from linkscent.text.tokens import STOP_WORDS, words

PAGES = {  # how many are drawn from each source
    "wiki-train.jsonl.xz": 700,
    "postgresql-doc-15/usr/share/doc/postgresql-doc-15/html": 150,
    "python-django-doc/usr/share/doc/python-django-doc/html": 150,
}
ANCHORS_A_PAGE, HELD_OUT, RIDGE = 6, 500, 0.3


def draw_texts(data: Path, rng: random.Random) -> list[str]:
    """Such as a crawl encodes: titles, anchors, and the words of a page's opening."""
    texts = []
    for source, count in PAGES.items():
        pages = [page for page in read_source(data / source, FOLDER_URL) if page.content_type.startswith(HTML)]
        for document in map(parse, rng.sample(sorted(pages, key=lambda page: page.url), count)):
            anchors = sorted({link.anchor[:100].lower() for link in document.links})
            opening = " ".join(dict.fromkeys(it for it in words(document.text[:400]) if it not in STOP_WORDS))
            texts += [document.title, opening, *rng.sample(anchors, min(ANCHORS_A_PAGE, len(anchors)))]
    texts = list(dict.fromkeys(filter(None, texts)))
    rng.shuffle(texts)
    return texts


def fit(given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Ridge regression. The last row is the intercept."""
    centred = given - given.mean(axis=0)
    matrix = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(given.shape[1]), centred.T @ wanted)
    return np.vstack([matrix, wanted.mean(axis=0) - given.mean(axis=0) @ matrix])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the training webs")
    parser.add_argument("--out", type=Path, default=Path("models/multilingual/alignment.npy"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    texts = draw_texts(args.data, random.Random(args.seed))
    multilingual = MultilingualEncoder(asyncio.run(MULTILINGUAL.folder(print)))
    multilingual.alignment = np.eye(multilingual.size + 1, multilingual.size, dtype=np.float32)
    given, wanted = multilingual.encode(texts), Encoder(asyncio.run(ENGLISH.folder(print))).encode(texts)
    alignment = fit(given[HELD_OUT:], wanted[HELD_OUT:])
    np.save(args.out, alignment.astype(np.float16))
    print(f"Fitted to {len(texts) - HELD_OUT:,} texts. The cosines of all pairs of {HELD_OUT} others:")
    given, wanted, pairs = given[:HELD_OUT], wanted[:HELD_OUT], np.triu_indices(HELD_OUT, 1)
    for name, vectors in {"English": wanted, "plain": given, "mapped": given @ alignment[:-1] + alignment[-1]}.items():
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        cosines = (unit @ unit.T)[pairs]
        agreement = np.corrcoef(cosines, (wanted @ wanted.T)[pairs])[0, 1]
        print(f"{name:8} mean {cosines.mean():.3f}, deviation {cosines.std():.3f}, correlation {agreement:.2f}")


if __name__ == "__main__":
    main()
