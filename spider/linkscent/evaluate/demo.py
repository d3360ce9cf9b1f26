"""The demo: the default policy beside breadth-first on a synthetic web, then a text linked to what it found."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from linkscent.core.errors import MissingStoreError, SettingsError
from linkscent.core.places import Db, place_of
from linkscent.corpus.models import load_model
from linkscent.evaluate.baselines import STANDARD
from linkscent.evaluate.harvest import Harvest, harvest
from linkscent.evaluate.tasks import generated_tasks
from linkscent.linker.drafts import Draft
from linkscent.linker.loading import load_linker
from linkscent.linker.markup import add_links
from linkscent.mockweb.generator import GeneratedWeb
from linkscent.store import Store

BUDGET = 100
SAMPLE = """\
We set the telescope up at dusk, with Venus low in the west. The rings of Saturn were sharp,
and we talked about comets and the asteroid belt until the clouds hid the Milky Way.
Next time we will bring sourdough bread and try for the moons of Mars.
"""


@dataclass(frozen=True)
class Demo:
    web: GeneratedWeb
    focused: Harvest
    breadth_first: Harvest
    linked_sample: str


async def demo(db: Db | None = None) -> Demo:
    """Keeps the focused crawl in `db`, if one is named."""
    if db and await _exists(db):
        raise SettingsError(f"{place_of(db)} exists, and the demo's pages are synthetic. Name a new database.")
    model = await load_model()
    with ExitStack() as stack:
        task = generated_tasks("demo", 1, 0, stack)[0]
        db = place_of(db) if db else Path(stack.enter_context(tempfile.TemporaryDirectory()), "demo.db")
        focused = await harvest(task, STANDARD["default"], model, None, BUDGET, db)
        breadth_first = await harvest(task, STANDARD["breadth"], model, None, BUDGET)
        linker, draft = await load_linker(db), Draft(SAMPLE)
    return Demo(GeneratedWeb("demo"), focused, breadth_first, add_links(draft, linker.suggest(draft)))


async def _exists(db: Db) -> bool:
    try:
        async with Store(db):
            return True
    except MissingStoreError:
        return False
