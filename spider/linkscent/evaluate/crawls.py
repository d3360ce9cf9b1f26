"""`evaluate_crawls`: every policy on every task."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError
from linkscent.core.progress import OnProgress, silent
from linkscent.core.settings import Validated
from linkscent.corpus.models import load_model
from linkscent.evaluate.baselines import ABLATIONS, STANDARD, line_up
from linkscent.evaluate.harvest import Harvest, harvest
from linkscent.evaluate.metrics import MEASURES, Estimate, estimate
from linkscent.evaluate.paths import Path2D, project
from linkscent.evaluate.tasks import Task, generated_tasks, read_snapshot, read_topics, replayed_tasks
from linkscent.mockweb.generator import names_a_spec, read_spec
from linkscent.ranking.policies import Rule
from linkscent.text.encoder import Encoder, choose_encoder, is_latin

PICTURED_TOPICS = 12


class _Sizes(Validated):
    runs: int = Field(ge=1, le=1000)
    max_pages: int = Field(ge=1, le=100_000)
    random_seed: int = Field(ge=0)


@dataclass
class CrawlEvaluation:
    web: str
    synthetic: bool
    max_pages: int
    random_seed: int
    with_encoder: bool = False
    notes: list[str] = field(default_factory=list)
    runs: list[Harvest] = field(default_factory=list, repr=False)
    paths: list[Path2D] = field(default_factory=list, repr=False)

    def by_policy(self) -> dict[str, list[Harvest]]:
        names = dict.fromkeys(run.policy for run in self.runs)
        return {name: [run for run in self.runs if run.policy == name] for name in names}

    def summary(self) -> dict[str, dict[str, Estimate]]:
        """Each policy's measures."""
        return {
            policy: {name: estimate(runs, measure) for name, measure in MEASURES.items()}
            for policy, runs in self.by_policy().items()
        }

    def as_json(self) -> dict[str, Any]:
        settings = {
            name: getattr(self, name) for name in ("web", "synthetic", "max_pages", "random_seed", "with_encoder")
        }
        summary = {policy: {name: asdict(it) for name, it in row.items()} for policy, row in self.summary().items()}
        kept = ("policy", "phrase", "seeds", "wanted", "found", "requests", "hits")
        return settings | {
            "policies": summary,
            "runs": [{name: getattr(run, name) for name in kept} for run in self.runs],
        }


async def evaluate_crawls(
    web: str | Path = "demo",
    *,
    labels: str | Path | None = None,
    topics: Sequence[str] = (),
    topics_file: str | Path | None = None,
    seeds: Sequence[str] = (),
    policies: Sequence[str | Rule] = (),
    ablate: bool = False,
    runs: int = 3,
    max_pages: int = 100,
    random_seed: int = 0,
    model: Db | None = None,
    encoder: bool | str | Path = True,
    progress: OnProgress = silent,
) -> CrawlEvaluation:
    """Compare policies on a generated web, or on a snapshot with labels. The same arguments give the same result."""
    _Sizes.check({"runs": runs, "max_pages": max_pages, "random_seed": random_seed})
    contenders = line_up([*policies, "default"] if ablate else policies or list(STANDARD))
    contenders |= {one.name: one for one in ABLATIONS if ablate}
    result = CrawlEvaluation(Path(web).name or str(web), names_a_spec(web), max_pages, random_seed)
    with ExitStack() as stack:
        if not result.synthetic:
            wanted = read_topics(Path(topics_file) if topics_file else None, topics)
            snapshot = stack.enter_context(read_snapshot(web))
            tasks = replayed_tasks(snapshot, Path(labels) if labels else None, wanted, seeds, runs, random_seed)
        elif labels or topics or topics_file or seeds:
            read_spec(web)  # or was a snapshot's name mistyped?
            raise SettingsError(
                "A generated web has its own topic and start page. Labels, topics and seeds are for a snapshot."
            )
        else:
            tasks = generated_tasks(web, runs, random_seed, stack)
        loaded, encoders = await load_model(model), await _encoders(encoder, tasks, result.notes)
        result.with_encoder = any(encoders)
        if not result.with_encoder:
            contenders.pop("without encoder", None)
        progress("Crawling", 0, len(tasks) * len(contenders))
        for task, sentences in zip(tasks, encoders, strict=True):
            harvests = []
            for one in contenders.values():
                harvests.append(await harvest(task, one, loaded, sentences, max_pages))
                progress("Crawling", len(result.runs) + len(harvests), len(tasks) * len(contenders))
            pictured = {path.phrase for path in result.paths}
            if task.phrase not in pictured and len(pictured) < PICTURED_TOPICS:
                result.paths += project(loaded, harvests, task.wanted)
            result.runs += [replace(run, pages=[]) for run in harvests]
    return result


async def _encoders(choice: bool | str | Path, tasks: Sequence[Task], notes: list[str]) -> list[Encoder | None]:
    """For each task, the one that `crawl` would use. The choice depends only on the phrase's alphabet."""
    setting, examples = choice if isinstance(choice, bool) else Path(choice), {is_latin(it.phrase): it for it in tasks}
    chosen = {latin: await choose_encoder(setting, task.phrase, notes.append) for latin, task in examples.items()}
    return [chosen[is_latin(task.phrase)] for task in tasks]
