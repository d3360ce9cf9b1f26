"""Fit static embeddings, whose sum over a text's tokens estimates the English encoder's vector. No label is used."""

import argparse
import asyncio
import random
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from linkscent import api
from linkscent.core.arrays import scaled_rows
from linkscent.core.records import HTML
from linkscent.mockweb.transport import FOLDER_URL
from linkscent.parse.document import parse
from linkscent.parse.sources import read_source
from linkscent.ranking.link_features import extract_link_features
from linkscent.ranking.links import LinkBatch, SourcePage, best_links
from linkscent.ranking.page_features import extract_page_features
from linkscent.ranking.query import Query
from linkscent.text.encoder import ENGLISH, Encoder
from linkscent.text.static_embeddings import ROW, embed

TRAINING = {  # how many pages are drawn from each source, at most
    "wiki-train.jsonl.xz": 2299,
    "python-django-doc/usr/share/doc/python-django-doc/html": 500,
    "python3.11-doc/usr/share/doc/python3.11/html": 500,
    "openjdk-17-doc/usr/share/doc/openjdk-17-jre-headless/api": 700,
    "python-scipy-doc/usr/share/doc/python-scipy-doc/html": 500,
    "python-sklearn-doc/usr/share/doc/python-sklearn-doc/html": 400,
}
HELD_OUT = {"wiki-web.jsonl.xz": 200, "postgresql-doc-15/usr/share/doc/postgresql-doc-15/html": 200}
LINKS_A_PAGE, MAX_PAGE_BYTES, TOKENS = 6, 300_000, 30_522
COMMON, RIDGE, STEPS = 300, 1.0, 10  # a token of so many texts starts with half the weight of a rare one
LEVELS = 15  # on each side of 0. More would gain 0.001 in cosine, and compress less well.


class RecordingEncoder(Encoder):
    can_estimate = False
    recorded: dict[str, np.ndarray]

    def encode(self, texts, alone=False):
        vectors = super().encode(texts)
        self.recorded |= zip(texts, vectors, strict=True)
        return vectors


def draw(query: Query, data: Path, sources: dict[str, int], rng: random.Random) -> tuple[list[list[int]], np.ndarray]:
    """The tokens and the vectors of the texts that a crawl would encode."""
    encoder = query.encoder
    encoder.recorded = {}
    for source, count in sources.items():
        pages = [it for it in read_source(data / source, FOLDER_URL) if it.content_type.startswith(HTML)]
        pages = sorted((page for page in pages if len(page.body) < MAX_PAGE_BYTES), key=lambda page: page.url)
        documents = list(map(parse, rng.sample(pages, min(count, len(pages)))))
        links = [[*best_links(document).values()] for document in documents]
        drawn = [rng.sample(own, min(LINKS_A_PAGE, len(own))) for own in links]
        linking = [SourcePage(document, own, 0) for document, own in zip(documents, drawn, strict=True)]
        extract_link_features(LinkBatch(query, linking, extract_page_features(query, documents)))
    return list(map(encoder.token_ids, encoder.recorded)), np.array([*encoder.recorded.values()])


def single_tokens(encoder: Encoder) -> np.ndarray:
    first, last = encoder.token_ids("")
    batches = np.array_split(np.arange(TOKENS), TOKENS // 64)
    return np.vstack([encoder._run([[first, token, last] for token in batch]) for batch in batches])


def sparse_ridge(given: csr_array, wanted: np.ndarray) -> np.ndarray:
    """By conjugate gradients, for all columns at once."""
    transposed, diagonal = given.T.tocsr(), (given.power(2).sum(axis=0) + RIDGE)[:, None]
    residual = transposed @ wanted
    solution, direction = np.zeros_like(residual), residual / diagonal
    size = (residual * direction).sum()
    for _ in range(STEPS):
        image = transposed @ (given @ direction) + RIDGE * direction
        step = size / (direction * image).sum()
        solution, residual, before = solution + step * direction, residual - step * image, size
        size = (residual**2 / diagonal).sum()
        direction = residual / diagonal + size / before * direction
    return solution


def fit(texts: list[list[int]], wanted: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """A linear map of each token's vector `alone` serves the rare tokens, and a regression corrects the others."""
    tokens = [sorted(set(text)) for text in texts]
    columns, ends = np.concatenate(tokens), np.cumsum([0, *map(len, tokens)])
    given = csr_array((np.ones(len(columns), np.float32), columns, ends), (len(texts), TOKENS))
    start = (alone - alone.mean(axis=0)) / (1 + given.sum(axis=0) / COMMON)[:, None]
    given = scaled_rows(given, 1 / np.maximum(np.linalg.norm(given @ start, axis=1), 0.3))
    sums = given @ start
    mapping = np.linalg.solve(sums.T @ sums + np.eye(sums.shape[1]), sums.T @ (wanted - wanted.mean(axis=0)))
    prior = start @ mapping.astype(np.float32)
    return prior + sparse_ridge(given, wanted - given @ prior)


def quantised(vectors: np.ndarray) -> np.ndarray:
    table = np.zeros(len(vectors), ROW)
    table["scale"] = np.abs(vectors).max(axis=1) / LEVELS
    table["vector"] = np.round(vectors / table["scale"][:, None])
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the training webs")
    parser.add_argument("--out", type=Path, default=Path("models/static/embeddings.npy"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    encoder, rng = RecordingEncoder(asyncio.run(ENGLISH.folder(print))), random.Random(args.seed)
    encoder.recorded = {}
    query = Query("page", asyncio.run(api.load_model(None)), encoder)
    texts, wanted = draw(query, args.data, TRAINING, rng)
    np.save(args.out, table := quantised(fit(texts, wanted, single_tokens(encoder))))
    print(f"Fitted to {len(texts):,} texts. The mean cosine of an estimate with the encoder's vector:")
    for source, count in HELD_OUT.items():
        texts, wanted = draw(query, args.data, {source: count}, rng)
        print(f"{(embed(table, texts) * wanted).sum(axis=1).mean():.2f} on {len(texts):,} texts of {source}")


if __name__ == "__main__":
    main()
