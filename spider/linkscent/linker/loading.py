"""Gets a database's linker, learning it first if its pages have changed, and keeps the user's rejections."""

from contextlib import suppress

from linkscent.core.errors import StoreError
from linkscent.core.places import Db, place_of
from linkscent.core.progress import OnProgress, silent
from linkscent.corpus.models import load_model
from linkscent.linker import saving
from linkscent.linker.addresses import Addresses
from linkscent.linker.drafts import Draft
from linkscent.linker.learning import learn_links
from linkscent.linker.markup import Suggestion
from linkscent.linker.suggesting import Linker
from linkscent.store import Store


async def load_linker(db: Db, progress: OnProgress = silent) -> Linker:
    """The linker for a database that `index` or `crawl` filled."""
    async with Store(db) as store, store.transaction():
        linker, learned = await current_linker(store, db, progress)
    if learned:
        # Saving only spares the next run the work, so a crawl that holds the database is no reason to fail.
        with suppress(StoreError):
            async with Store(db, write=True) as store, store.transaction():
                await store.models.save("linker", learned)
    return linker


async def current_linker(store: Store, db: Db, progress: OnProgress) -> tuple[Linker, dict[str, bytes]]:
    """The linker, and if it had to be learned, the files to save."""
    urls = await store.pages.urls()
    if not urls:
        raise StoreError(
            f"{place_of(db)} holds no pages to link to. `linkscent index SOURCE --db {place_of(db)}` adds some."
        )
    # Not the corpus's own model: that fits its pages better than any new text, which makes the scores overconfident.
    model = await load_model()
    addresses = Addresses(urls, await store.pages.other_urls())
    basis, files = f"{await store.pages.fingerprint()} {model.fingerprint}", {}
    if not (learned := saving.from_files(await store.models.load("linker"), basis)):
        learned = await learn_links(store, urls, addresses.page_at, model, progress)
        files = saving.to_files(*learned, basis)
    return Linker(model, *learned, addresses, await store.rejections.all()), files


async def reject(db: Db, linker: Linker, draft: Draft, link: Suggestion, *, everywhere: bool = False) -> None:
    """Never again suggest this target for this file; or with `everywhere`, on these words in any file."""
    rejection = linker.rejection(draft, link, everywhere)
    async with Store(db, write=True) as store, store.transaction():
        await store.rejections.add(rejection)
    linker.rejections.add(rejection)


async def forget_rejections(db: Db) -> int:
    """Returns how many there were."""
    async with Store(db) as store:
        count = len(await store.rejections.all())
    async with Store(db, write=True) as store, store.transaction():
        await store.rejections.clear()
    return count
