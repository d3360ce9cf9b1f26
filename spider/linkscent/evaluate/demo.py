"""The demo: the default policy beside breadth-first on a synthetic web, then a text linked to what it found."""

from contextlib import ExitStack
from dataclasses import dataclass

from linkscent.core.database_url import Db, locate_database
from linkscent.core.errors import SettingsError
from linkscent.core.outputs import scratch_folder
from linkscent.corpus.models import load_model
from linkscent.evaluate.runs import BASELINES, CrawlRun, run_crawl
from linkscent.evaluate.tasks import generated_tasks
from linkscent.export.exporter import copy_database
from linkscent.linker.draft import Draft
from linkscent.linker.edits import add_links
from linkscent.linker.linker import load_linker
from linkscent.mockweb.generator import GeneratedWeb
from linkscent.store import Store, database_exists

BUDGET = 100
SAMPLE = """\
We set the telescope up at dusk, with Venus low in the west. The rings of Saturn were sharp,
and we talked about comets and the asteroid belt until the clouds hid the Milky Way.
Next time we will bring sourdough bread and try for the moons of Mars.
"""


@dataclass(frozen=True)
class Demo:
    """The result of `demo`.

    Attributes:
        web: The synthetic web.
        focused: The default policy's crawl, which is like one of the `runs` of a `CrawlEvaluation`.
        breadth_first: The breadth-first crawl, likewise.
        linked_sample: The sample text, with its links.
    """

    web: GeneratedWeb
    focused: CrawlRun
    breadth_first: CrawlRun
    linked_sample: str


async def demo(db: Db | None = None) -> Demo:
    """Crawl a synthetic web with the default policy and breadth-first, and link a sample text to the pages found.

    It uses no network.

    Args:
        db: A new database in which to keep the default policy's crawl. Without it, nothing is kept.
    """
    if db and await _has_pages(db):
        raise SettingsError(f"{locate_database(db)} exists, and the demo's pages are synthetic. Name a new database.")
    model = await load_model()
    with ExitStack() as stack:
        task = generated_tasks("demo", 1, 0, stack)[0]
        crawled = stack.enter_context(scratch_folder()) / "demo.db"
        focused = await run_crawl(task, BASELINES["default"], model, None, BUDGET, crawled)
        breadth_first = await run_crawl(task, BASELINES["breadth"], model, None, BUDGET)
        linker = await load_linker(crawled)
        if db:  # in one transaction, so that an interrupted demo leaves no half of a crawl there
            await copy_database(crawled, db)
    draft = Draft(SAMPLE)
    return Demo(GeneratedWeb("demo"), focused, breadth_first, add_links(draft, linker.suggest(draft)))


async def _has_pages(db: Db) -> bool:
    """An empty database may be used, since an interrupted demo can leave one."""
    if not await database_exists(db):
        return False
    async with Store(db) as store:
        return bool((await store.pages.edition())[0])
