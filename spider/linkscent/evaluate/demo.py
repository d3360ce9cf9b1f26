"""The demo: the default policy beside breadth-first, on a synthetic web."""

from dataclasses import dataclass
from pathlib import Path

from linkscent.core.errors import SettingsError
from linkscent.corpus.models import load_model
from linkscent.evaluate.harvest import Harvest, harvest
from linkscent.mockweb.generator import GeneratedWeb


@dataclass(frozen=True)
class Demo:
    web: GeneratedWeb
    focused: Harvest
    breadth_first: Harvest


async def demo(db: Path | None = None) -> Demo:
    """Keeps the focused crawl in `db`, if one is named."""
    if db and db.exists():  # noqa: ASYNC240
        raise SettingsError(f"{db} exists, and the demo's pages are synthetic. Name a new file.")
    web, model = GeneratedWeb("demo"), await load_model()

    async def run(policy: str, db: Path | None) -> Harvest:
        phrase, seeds = web.spec.phrase, [web.start_url]
        return await harvest(web.transport(), phrase, seeds, web.is_on_topic, model=model, policy=policy, db=db)

    return Demo(web, await run("default", db), await run("breadth", None))
