"""The `search`, `topics` and `clusters` commands."""

import textwrap
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from linkscent.cli.options import DEFAULT_DB, Db, Format, RandomSeed, format_option
from linkscent.cli.progress import progress_bar
from linkscent.cli.terminal import count_of, echo, print_lines, print_result, print_row, run, topic_label
from linkscent.core.database_url import Location
from linkscent.core.errors import SettingsError

if TYPE_CHECKING:
    from linkscent.explore.clusters import Cluster
    from linkscent.explore.collection import Collection
    from linkscent.explore.search_index import RankedPage
    from linkscent.explore.topics import Topic, Topics

T = TypeVar("T")

WIDTH, SHOWN_PAGES, SHOWN_WORDS = 100, 3, 5

Near = Annotated[list[str] | None, Argument(metavar="[QUERY...]", help="Keep to this query's neighbourhood.")]
Count = Annotated[int | None, Option(metavar="N", help="How many.  [default: by the number of pages]")]


def search(
    query: Annotated[
        list[str] | None, Argument(metavar="[QUERY...]", help='Words, "phrases", AND, OR, NOT and brackets.')
    ] = None,
    db: Db = DEFAULT_DB,
    like: Annotated[list[str] | None, Option(metavar="PAGE", help="Find more like this page. Repeat for more.")] = None,
    unlike: Annotated[list[str] | None, Option(metavar="PAGE", help="Find fewer like this page.")] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="blend, joint, lsi, bm25 or tfidf.  [default: blend]")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="The most results.  [default: 10]")] = None,
    format: Annotated[Format, format_option("each result")] = Format.TEXT,
) -> None:
    """Find stored pages by their words and their subject.

    \b
    Example: linkscent search '"barn owl" NOT nest' --db birds.db
    """
    text = " ".join(query or [])
    hits = _ask(
        "Searching",
        db,
        lambda pages: pages.search(text, like=like or (), unlike=unlike or (), method=method, limit=limit),
    )
    for number, hit in enumerate(hits, 1):
        mark = {None: "", True: "  [good]", False: "  [bad]"}[hit.verdict if hit.good is None else hit.good]
        snippet = textwrap.wrap(hit.snippet, WIDTH, initial_indent="    ", subsequent_indent="    ")
        lines = [f"{number:2}. {hit.title or hit.url}{mark}", f"    {hit.url}", *snippet, ""]
        print_result(format, {"url": hit.url, "title": hit.title, "score": hit.score, "snippet": hit.snippet}, lines)
    if not hits:
        echo("No page matches.")


def topics(
    query: Near = None,
    db: Db = DEFAULT_DB,
    topic: Annotated[int | None, Option(metavar="N", help="Show this topic in full.")] = None,
    seen_from: Annotated[
        int | None, Option(metavar="N", help="With --topic: its pages that this other topic cites most.")
    ] = None,
    page: Annotated[str | None, Option("--page", metavar="PAGE", help="Show what one page is about.")] = None,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="blend, joint, lsi, lda or hits.  [default: joint; blend for a query]"),
    ] = None,
    count: Count = None,
    random_seed: RandomSeed = None,
    format: Annotated[Format, format_option("each topic")] = Format.TEXT,
) -> None:
    """List the topics, their authorities and where their links lead.

    \b
    Example: linkscent topics --db birds.db --topic 3
    """
    if seen_from is not None and topic is None:
        raise SettingsError("--seen-from needs --topic, to say whose authorities are wanted.")
    if page and topic is not None:
        raise SettingsError("Give --page or --topic, not both.")

    async def ask(collection: "Collection") -> tuple["Topics", str]:
        url = (await collection.read(page)).url if page else ""
        return await collection.topics(" ".join(query or []), method=method, count=count, random_seed=random_seed), url

    found, url = _ask("Finding topics", db, ask)
    if url:
        about = found.of_page(url)
        lines = [about.title, about.url, f"About: {', '.join(about.words)}", *_shares(about.shares, found)]
        print_result(format, vars(about), lines)
    elif topic is not None and seen_from is not None:
        pages = found.authorities(topic, seen_from)
        for cited in pages:
            print_result(format, cited._asdict(), _listed([cited]))
        if not pages:
            echo(f"Topic {seen_from} cites no page of topic {topic}.")
    else:
        for one in found if topic is None else [found.numbered(topic)]:
            print_result(format, vars(one), _in_brief(one) if topic is None else _in_full(one, found))


def _in_brief(topic: "Topic") -> Iterator[str]:
    yield f"{topic.number:3}  {topic.share:5.1%}  {topic_label(topic.keyphrases, topic.words[:SHOWN_WORDS])}"
    for label, pages in (("Typical", topic.typical), ("Most cited", topic.authorities)):
        if pages:
            yield f"{'':12}{label}: {_titles(pages)}"
    onward = [f"{number} ({share:.0%})" for number, share in topic.leads_to.items() if number != topic.number]
    if onward:
        yield f"{'':12}Links to topics: {', '.join(onward[:SHOWN_PAGES])}"


def _in_full(topic: "Topic", among: "Topics") -> Iterator[str]:
    yield f"Topic {topic.number}, {topic.share:.1%} of the pages: {topic_label(topic.keyphrases, topic.words)}"
    sections = {
        "Authorities, by their share of its links": list(_listed(topic.authorities)),
        "Typical pages": [f"  {page.title}  {page.url}" for page in topic.typical],
        "Where its links lead": list(_shares(topic.leads_to, among)),
    }
    for heading, lines in sections.items():
        if lines:
            yield from ["", heading, *lines]


def clusters(
    query: Near = None,
    db: Db = DEFAULT_DB,
    count: Count = None,
    tree: Annotated[bool, Option("--tree", help="Join the clusters into a tree.")] = False,
    method: Annotated[
        str | None, Option(metavar="NAME", help="blend, joint, lsi, lda or hits.  [default: blend]")
    ] = None,
    random_seed: RandomSeed = None,
    format: Annotated[Format, format_option("each page")] = Format.TEXT,
) -> None:
    """Sort the pages into clusters.

    \b
    Example: linkscent clusters --db birds.db --count 8 --tree
    """
    root = _ask(
        "Finding clusters",
        db,
        lambda pages: pages.cluster_tree(" ".join(query or []), count=count, method=method, random_seed=random_seed),
    )
    if tree and format is Format.TEXT:
        print_lines(_branches(root))
        return
    for path, cluster in sorted(_leaves(root, ""), key=lambda leaf: leaf[1].number or 0):
        if format is Format.JSONL:
            place = {"cluster": cluster.number, "keyphrases": cluster.keyphrases, "words": cluster.words}
            for page in cluster.pages:
                print_row(page._asdict() | place | ({"branch": path} if tree else {}))
        else:
            label = topic_label(cluster.keyphrases, cluster.words[:SHOWN_WORDS])
            heading = f"{cluster.number:3}  {count_of(len(cluster.pages), 'page')}: {label}"
            print_lines([heading, *(f"     {page.title}  {page.url}" for page in cluster.pages[:SHOWN_WORDS]), ""])


def _leaves(cluster: "Cluster", path: str) -> Iterator[tuple[str, "Cluster"]]:
    if not cluster.parts:
        yield path, cluster
    for side, part in enumerate(cluster.parts):
        yield from _leaves(part, f"{path}{side}")


def _branches(cluster: "Cluster", lead: str = "", under: str = "") -> Iterator[str]:
    words = _name(cluster) if lead or not cluster.parts else "All pages"
    number = "" if cluster.parts else f"[{cluster.number}] "
    yield f"{lead}{number}{words} ({len(cluster.pages):,})"
    for part, (fork, stem) in zip(cluster.parts, (("├─ ", "│  "), ("└─ ", "   ")), strict=False):
        yield from _branches(part, under + fork, under + stem)


def _ask(task: str, db: Location, question: Callable[["Collection"], Coroutine[Any, Any, T]]) -> T:
    from linkscent.explore.collection import Collection

    with progress_bar(task) as progress:
        collection = Collection(db, progress)
        answer = run(question(collection))
    if collection.pages_left_out:
        echo(f"A crawl is running, so this leaves out its latest {count_of(collection.pages_left_out, 'page')}.", "dim")
    return answer


def _name(group: "Topic | Cluster") -> str:
    return ", ".join(group.keyphrases or group.words[:SHOWN_WORDS])


def _titles(pages: Sequence["RankedPage"]) -> str:
    return textwrap.shorten("; ".join(page.title or page.url for page in pages[:SHOWN_PAGES]), 2 * WIDTH)


def _listed(pages: Iterable["RankedPage"]) -> Iterator[str]:
    return (f"  {page.score:5.1%}  {page.title or '(not stored)'}  {page.url}" for page in pages)


def _shares(shares: dict[int, float], among: "Topics") -> Iterator[str]:
    for number, share in shares.items():
        yield f"  {share:4.0%}  topic {number}: {_name(among.numbered(number))}"
