"""Compares link policies, by running each of them on each task and tracing its path through factor space."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError
from linkscent.core.records import OnProgress, silent
from linkscent.core.settings import Validated
from linkscent.corpus.models import load_model
from linkscent.crawl.encoder_choice import EncoderChoice
from linkscent.evaluate.metrics import MEASURES, Estimate, estimate
from linkscent.evaluate.runs import ABLATIONS, BASELINES, CrawlRun, resolve_policies, run_crawl
from linkscent.evaluate.tasks import generated_tasks, read_snapshot, read_topics, replayed_tasks
from linkscent.mockweb.generator import names_a_spec, read_spec
from linkscent.model.factor_model import Model, fold_in_page
from linkscent.ranking.policies import PolicyFunction
from linkscent.text.tokens import terms

MAX_PLOTTED_TOPICS = 12
MAX_PLOTTED_RUNS = 3  # of each topic
MAX_PLOTTED_PAGES = 300  # of each run


@dataclass(frozen=True)
class Trajectory:
    """One run's pages, in the order fetched."""

    phrase: str
    policy: str
    points: list[tuple[float, float]]  # each coordinate is from 0 to 1
    titles: list[str]
    hits: list[bool]
    axis_labels: tuple[str, str, str]  # the words of the factors at the right, at the top and at the bottom


class _EvaluationLimits(Validated):
    runs: int = Field(ge=1, le=1000)
    max_pages: int = Field(ge=1, le=100_000)
    random_seed: int = Field(ge=0)


@dataclass
class CrawlEvaluation:
    """The result of `evaluate_crawls`.

    `runs` has one record for each crawl, with its `policy`, `phrase` and `seeds`, the URLs of its `requests`, whether
    each was on topic (`hits`), and the number of on-topic pages that it `found` and that the web has (`wanted`).
    `web` is the web's name, and `synthetic` is true if it was generated. `notes` has any warnings.
    """

    web: str
    synthetic: bool
    max_pages: int
    random_seed: int
    with_encoder: bool = False
    notes: list[str] = field(default_factory=list)
    runs: list[CrawlRun] = field(default_factory=list, repr=False)
    trajectories: list[Trajectory] = field(default_factory=list, repr=False)

    def by_policy(self) -> dict[str, list[CrawlRun]]:
        """Return the runs of each policy, by the policy's name."""
        names = dict.fromkeys(run.policy for run in self.runs)
        return {name: [run for run in self.runs if run.policy == name] for name in names}

    def summary(self) -> dict[str, dict[str, Estimate]]:
        """Return each policy's measures by name. Each has a `value`, and a 95% interval from `low` to `high`.

        The measures are `found`, `harvest_rate`, `recall`, `first_hit`, `export_precision` and `export_recall`.
        """
        return {
            policy: {name: estimate(runs, measure) for name, measure in MEASURES.items()}
            for policy, runs in self.by_policy().items()
        }

    def as_json(self) -> dict[str, Any]:
        """Return the settings, the summary and the runs, as values that `json.dumps` accepts."""
        settings = ("web", "synthetic", "max_pages", "random_seed", "with_encoder")
        summary = {policy: {name: asdict(it) for name, it in row.items()} for policy, row in self.summary().items()}
        run_fields = ("policy", "phrase", "seeds", "wanted", "found", "requests", "hits")
        return {name: getattr(self, name) for name in settings} | {
            "policies": summary,
            "runs": [{name: getattr(run, name) for name in run_fields} for run in self.runs],
        }


async def evaluate_crawls(
    web: str | Path = "demo",
    *,
    labels: str | Path | None = None,
    topics: Sequence[str] = (),
    topics_file: str | Path | None = None,
    seeds: Sequence[str] = (),
    policies: Sequence[str | PolicyFunction] = (),
    ablate: bool = False,
    runs: int = 3,
    max_pages: int = 100,
    random_seed: int = 0,
    model: Db | None = None,
    encoder: bool | str | Path = True,
    progress: OnProgress = silent,
) -> CrawlEvaluation:
    """Compare link policies by crawling a mock web with each. The same arguments give the same result.

    Args:
        web: A generated web (`"demo"`, `"bridges"` or a TOML file), or a source of saved pages to replay.
        labels: A CSV or TSV file of the saved pages and their labels. Without it, a page's label is its URL.
        topics: Texts of the form `PHRASE` or `PHRASE=PATTERN`. A page is on topic if its label contains the phrase,
            or matches the regular expression. The default is the 10 commonest labels.
        topics_file: A TOML file of more topics, as lines of `"phrase" = "pattern"`.
        seeds: The start pages. Without them, each run draws three off-topic pages. With them, a topic has one run.
        policies: Names of policies, `FILE.py:FUNCTION`, or functions from a link to its priority. The default is
            every built-in policy.
        ablate: Also run the default policy with each source of evidence left out in turn.
        runs: The number of runs for each topic and policy.
        max_pages: The number of requests that a run may make.
        random_seed: Changes the generated webs and the drawn start pages.
        model: A model's folder or an indexed database, to use in place of the bundled model.
        encoder: Whether to use the sentence encoder, or the folder of one.
        progress: Called with the stage's name, the runs done and the runs in all.

    Returns:
        A `CrawlEvaluation`, which `html_report` can draw.
    """
    _EvaluationLimits.check({"runs": runs, "max_pages": max_pages, "random_seed": random_seed})
    if ablate:
        specs = resolve_policies([*policies, "default"]) | {ablation.name: ablation for ablation in ABLATIONS}
    else:
        specs = resolve_policies(policies or list(BASELINES))
    result = CrawlEvaluation(Path(web).name or str(web), names_a_spec(web), max_pages, random_seed)
    with ExitStack() as stack:
        if not result.synthetic:
            patterns = read_topics(Path(topics_file) if topics_file else None, topics)
            snapshot = stack.enter_context(read_snapshot(web))
            tasks = replayed_tasks(snapshot, Path(labels) if labels else None, patterns, seeds, runs, random_seed)
        elif labels or topics or topics_file or seeds:
            read_spec(web)  # raises a better error if this is a mistyped snapshot
            raise SettingsError(
                "A generated web has its own topic and start page. Labels, topics and seeds are for a snapshot."
            )
        else:
            tasks = generated_tasks(web, runs, random_seed, stack)
        factor_model = await load_model(model)
        encoders = EncoderChoice(encoder if isinstance(encoder, bool) else Path(encoder), result.notes.append)
        result.with_encoder = any([await encoders.for_phrase(task.phrase) for task in tasks])
        if not result.with_encoder:
            specs.pop("without encoder", None)
        progress("Crawling", 0, len(tasks) * len(specs))
        for task in tasks:
            task_runs = []
            for spec in specs.values():
                task_runs.append(await run_crawl(task, spec, factor_model, encoders, max_pages))
                progress("Crawling", len(result.runs) + len(task_runs), len(tasks) * len(specs))
            plotted = {trajectory.phrase for trajectory in result.trajectories}
            if task.phrase not in plotted and len(plotted) < MAX_PLOTTED_TOPICS:
                result.trajectories += _project_runs(factor_model, task_runs, task.wanted)
            result.runs += [replace(run, pages=[]) for run in task_runs]
    return result


def _project_runs(model: Model, runs: Sequence[CrawlRun], on_topic: Collection[str]) -> list[Trajectory]:
    """Project a few runs of one task onto the same axes.

    The x axis points from the mean page to the mean of the phrase and the on-topic pages found. The y axis is the
    first principal component of what is left.
    """
    shown = sorted(runs, key=_display_order)[:MAX_PLOTTED_RUNS]
    pages = {page.url: page for run in shown for page in run.pages[:MAX_PLOTTED_PAGES]}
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
            points=[point_of[page.url] for page in run.pages[:MAX_PLOTTED_PAGES]],
            titles=[page.title or page.url for page in run.pages[:MAX_PLOTTED_PAGES]],
            hits=[page.url in on_topic for page in run.pages[:MAX_PLOTTED_PAGES]],
            axis_labels=(right, top, bottom),
        )
        for run in shown
    ]


def _display_order(run: CrawlRun) -> int:
    """The default policy comes first, then the user's own, then the two most telling baselines."""
    is_custom = run.policy not in BASELINES and not run.policy.startswith("without ")
    return 1 if is_custom else {"default": 0, "keyword": 2, "breadth": 3}.get(run.policy, 4)
