"""A crawl's pages in two dimensions of factor space."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from linkscent.evaluate.baselines import STANDARD
from linkscent.evaluate.harvest import Harvest
from linkscent.model.factor_model import Model
from linkscent.model.fold_in import fold_in_page
from linkscent.text.tokens import terms

MAX_PAGES = 300


@dataclass(frozen=True)
class Path2D:
    phrase: str
    policy: str
    points: list[tuple[float, float]]  # each from 0 to 1
    titles: list[str]
    hits: list[bool]
    ends: tuple[str, str, str]  # the words of the factors at the right, at the top and at the bottom


def project(model: Model, runs: Sequence[Harvest], wanted: Collection[str]) -> list[Path2D]:
    """Up to three runs of one task, on the same axes.

    Across runs from the mean page to the mean of the phrase and the on-topic pages found. Up is the main
    direction in which the pages differ otherwise.
    """

    def interest(run: Harvest) -> tuple[bool, ...]:
        own = run.policy not in STANDARD and not run.policy.startswith("without ")
        return run.policy != "default", not own, run.policy != "keyword", run.policy != "breadth"

    shown = sorted(runs, key=interest)[:3]
    pages = {page.url: page for run in shown for page in run.pages[:MAX_PAGES]}
    roots = np.sqrt([fold_in_page(model, terms(f"{page.title}\n{page.text}")) for page in pages.values()])
    on_topic = np.vstack([roots[[url in wanted for url in pages]], np.sqrt(model.target_point(runs[0].phrase))])
    across = on_topic.mean(axis=0) - roots.mean(axis=0)
    across /= max(np.linalg.norm(across), 1e-9)
    rest = roots - np.outer(roots @ across, across)
    up = np.linalg.svd(rest - rest.mean(axis=0), full_matrices=False)[2][0]
    up *= np.sign(up[np.abs(up).argmax()])
    places = np.column_stack([roots @ across, roots @ up])
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    locate_database, labels = dict(zip(pages, map(tuple, places.tolist()), strict=True)), model.factor_words(3)
    others = [factor for factor in np.argsort(up) if factor != across.argmax()] or [0]
    right, top, bottom = (", ".join(labels[factor]) for factor in (across.argmax(), others[-1], others[0]))
    return [
        Path2D(
            run.phrase,
            run.policy,
            [locate_database[page.url] for page in run.pages[:MAX_PAGES]],
            [page.title or page.url for page in run.pages[:MAX_PAGES]],
            [page.url in wanted for page in run.pages[:MAX_PAGES]],
            (right, top, bottom),
        )
        for run in shown
    ]
