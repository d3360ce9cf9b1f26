"""Projects a crawl's pages from factor space onto a plane, for the report's pictures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from linkscent.evaluate.baselines import BASELINES
from linkscent.evaluate.runs import CrawlRun
from linkscent.model.factor_model import Model, fold_in_page
from linkscent.text.tokens import terms

MAX_RUNS = 3
MAX_PAGES = 300


@dataclass(frozen=True)
class Trajectory:
    """One run's pages, in the order fetched."""

    phrase: str
    policy: str
    points: list[tuple[float, float]]  # each coordinate is from 0 to 1
    titles: list[str]
    hits: list[bool]
    axis_labels: tuple[str, str, str]  # the words of the factors at the right, at the top and at the bottom


def project_runs(model: Model, runs: Sequence[CrawlRun], on_topic: Collection[str]) -> list[Trajectory]:
    """Project a few runs of one task onto the same axes.

    The x axis points from the mean page to the mean of the phrase and the on-topic pages found. The y axis is the
    first principal component of what is left.
    """
    shown = sorted(runs, key=_display_order)[:MAX_RUNS]
    pages = {page.url: page for run in shown for page in run.pages[:MAX_PAGES]}
    # (pages, factors). Between square roots of mixtures, Euclidean distance is Hellinger distance.
    vectors = np.sqrt([fold_in_page(model, terms(f"{page.title}\n{page.text}")) for page in pages.values()])
    targets = np.vstack([vectors[[url in on_topic for url in pages]], np.sqrt(model.target_point(runs[0].phrase))])
    x_axis = targets.mean(axis=0) - vectors.mean(axis=0)
    x_axis /= max(np.linalg.norm(x_axis), 1e-9)
    residuals = vectors - np.outer(vectors @ x_axis, x_axis)
    y_axis = np.linalg.svd(residuals - residuals.mean(axis=0), full_matrices=False).Vh[0]
    y_axis *= np.sign(y_axis[np.abs(y_axis).argmax()])
    points = np.column_stack([vectors @ x_axis, vectors @ y_axis])
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    point_of = dict(zip(pages, map(tuple, points.tolist()), strict=True))

    words = model.factor_words(3)
    by_height = [factor for factor in np.argsort(y_axis) if factor != x_axis.argmax()] or [0]
    right, top, bottom = (", ".join(words[factor]) for factor in (x_axis.argmax(), by_height[-1], by_height[0]))
    return [
        Trajectory(
            run.phrase,
            run.policy,
            points=[point_of[page.url] for page in run.pages[:MAX_PAGES]],
            titles=[page.title or page.url for page in run.pages[:MAX_PAGES]],
            hits=[page.url in on_topic for page in run.pages[:MAX_PAGES]],
            axis_labels=(right, top, bottom),
        )
        for run in shown
    ]


def _display_order(run: CrawlRun) -> int:
    """The default policy comes first, then the user's own, then the two most telling baselines."""
    is_custom = run.policy not in BASELINES and not run.policy.startswith("without ")
    return 1 if is_custom else {"default": 0, "keyword": 2, "breadth": 3}.get(run.policy, 4)
