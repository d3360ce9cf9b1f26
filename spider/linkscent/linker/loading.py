"""Gets a database's linker, learning it first if its pages have changed, and keeps the user's rejections."""

from linkscent.core.errors import EmptyStoreError
from linkscent.core.places import Db
from linkscent.core.progress import OnProgress, silent
from linkscent.corpus.models import load_model, save_if_free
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
        linker, learned = await current_linker(store, progress)
    if learned:
        await save_if_free(db, "linker", learned)
    return linker


async def current_linker(store: Store, progress: OnProgress) -> tuple[Linker, dict[str, bytes]]:
    """The linker, and if it had to be learned, the files to save."""
    urls = await store.pages.urls()
    if not urls:
        raise EmptyStoreError(store.place)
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
    async with Store(db) as store:
        await store.rejections.add(rejection)
    linker.rejections.add(rejection)


async def forget_rejections(db: Db) -> int:
    """Returns how many there were."""
    async with Store(db) as store:
        return await store.rejections.clear()
