"""The `demo` and `generate` commands, which work on synthetic webs."""

import textwrap
from typing import Annotated, Any

from typer import Argument, Option

from linkscent.cli.options import db_option
from linkscent.cli.terminal import command, count_of, echo, print_row, run


def demo(db: Annotated[Any, db_option("Keep the crawl in this new database.")] = None) -> None:
    """Crawl a synthetic web offline, and link a text to it.

    It compares the default policy with a breadth-first crawl. Nothing is saved unless you give --db.

    \b
    Example: linkscent demo --db demo.db
    """
    echo("Crawling a synthetic web, generated in memory. No network is used.")
    from linkscent.evaluate.demo import demo

    result = run(demo(db))
    spec = result.web.spec
    wanted = spec.topics[spec.target].pages
    print(
        f'\nThe web has {len(result.web):,} synthetic pages on {spec.hosts} hosts; {wanted} are about "{spec.phrase}".'
    )
    print("On-topic pages in 100 requests, from the same off-topic start page:\n")
    for name, harvest in (("linkscent", result.focused), ("breadth-first", result.breadth_first)):
        hits_per_pair = (sum(harvest.hits[start : start + 2]) for start in range(0, len(harvest.hits), 2))
        print(f"  {name:14}{harvest.found:3}  {''.join('·▄█'[hits] for hits in hits_per_pair)}")
    print("\nIts best finds:\n")
    for page in sorted(result.focused.pages, key=lambda page: -(page.score or 0))[:5]:
        print(f"  {page.score:.2f}  {page.title}")
    print("\nA sample text, linked to the pages that it crawled:\n")
    print(textwrap.indent(result.linked_sample, "  "), flush=True)
    echo(f"Real webs are harder. Try one: {command('crawl', 'your topic', '--seed', 'URL')}")
    if db:
        echo(f"The crawl is kept: {command('export', '--db', db)}")


def generate(
    spec: Annotated[str, Argument(metavar="WEB", help="The web to generate: demo, bridges, or a TOML specification.")],
    random_seed: Annotated[int | None, Option(metavar="N", help="Generate another web of the same kind.")] = None,
) -> None:
    """Print a synthetic web as JSONL, to index or replay.

    Each line has a page's url, topic and html.

    \b
    Example: linkscent generate bridges --random-seed 7 > web.jsonl
    """
    from linkscent.mockweb.generator import GeneratedWeb

    web = GeneratedWeb(spec, random_seed)
    for page in web:
        print_row({"url": page.url, "topic": web.topic_of(page.url), "html": page.body.decode()})
    echo(f"{count_of(len(web), 'synthetic page')}, starting at {web.start_url}")
