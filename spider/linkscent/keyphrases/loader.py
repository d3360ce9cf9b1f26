"""Gets the bundled keyphrases, or a database's, learning those first if its pages have changed."""

from random import Random

from linkscent.core.database_url import Db
from linkscent.core.errors import EmptyStoreError
from linkscent.core.folders import bundled
from linkscent.core.progress import OnProgress, silent
from linkscent.corpus.cache import current_key, load_if_fresh, save_if_free, with_key
from linkscent.keyphrases.network import ARRAYS, FORMAT, NAMES, Keyphrases
from linkscent.store import Store

SAMPLE_PAGES, SAMPLE_CHARACTERS, MAX_PAGE_CHARACTERS = 6000, 12_000_000, 200_000
MAX_NAME_LENGTH = 60


async def load_keyphrases(db: Db | None = None, progress: OnProgress = silent) -> Keyphrases:
    """Return the `Keyphrases` of a database's pages, or with no `db`, the bundled ones of a general encyclopaedia.

    A database's are learned on first use and after its pages change, which reports to `progress`.
    """
    if db is None:
        folder = bundled("models") / "keyphrases"
        return Keyphrases.from_files({name: (folder / name).read_bytes() for name in (NAMES, ARRAYS)})
    async with Store(db) as store, store.transaction():
        key = await current_key(store, FORMAT)
        if saved := await load_if_fresh(store, "keyphrases", key):
            return Keyphrases.from_files(saved)
        texts, names = await sample_texts(store)
    if not texts:
        raise EmptyStoreError(store.location)
    files = Keyphrases.learn(texts, names, progress).to_files()
    await save_if_free(db, "keyphrases", with_key(files, key))
    return Keyphrases.from_files(files)


async def sample_texts(store: Store) -> tuple[list[str], set[str]]:
    """Return the openings of pages without their code, up to a fixed amount in all; and their titles and anchors."""
    urls = await store.pages.urls()
    urls = sorted(Random(0).sample(urls, min(len(urls), SAMPLE_PAGES)))
    texts, names = [], set[str]()
    async for document in store.pages.documents(urls):
        cuts = [0, *(offset for block in document.code for offset in block), len(document.text)]
        prose = "\n\n".join(document.text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
        texts.append(f"{document.title}\n\n{prose[: min(SAMPLE_CHARACTERS // len(urls), MAX_PAGE_CHARACTERS)]}")
        anchors = (link.anchor for link in document.links if link.start is not None)
        names.update(name for name in (document.title, *document.aliases, *anchors) if len(name) <= MAX_NAME_LENGTH)
    return texts, names
