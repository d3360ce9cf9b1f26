"""The demo: the default policy beside breadth-first on a synthetic web, then a text linked to what it found."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from linkscent.core.errors import SettingsError
from linkscent.corpus.models import load_model
from linkscent.evaluate.harvest import Harvest, harvest
from linkscent.linker.drafts import Draft
from linkscent.linker.loading import load_linker
from linkscent.linker.markup import add_links
from linkscent.mockweb.generator import GeneratedWeb

SAMPLE = """\
We set the telescope up at dusk. The rings of Saturn were sharp,
and we talked about neutron stars until the clouds came.
Next time we will bring sourdough bread and try for the moons of Mars.
"""


@dataclass(frozen=True)
class Demo:
    web: GeneratedWeb
    focused: Harvest
    breadth_first: Harvest
    linked_sample: str


async def demo(db: Path | None = None) -> Demo:
    """Keeps the focused crawl in `db`, if one is named."""
    if db and db.exists():  # noqa: ASYNC240
        raise SettingsError(f"{db} exists, and the demo's pages are synthetic. Name a new file.")
    web, model = GeneratedWeb("demo"), await load_model()

    async def run(policy: str, db: Path | None) -> Harvest:
        phrase, seeds = web.spec.phrase, [web.start_url]
        return await harvest(web.transport(), phrase, seeds, web.is_on_topic, model=model, policy=policy, db=db)

    with tempfile.TemporaryDirectory() as scratch:
        db = db or Path(scratch, "demo.db")
        focused, linker, draft = await run("default", db), await load_linker(db), Draft(SAMPLE)
    return Demo(web, focused, await run("breadth", None), add_links(draft, linker.suggest(draft)))
