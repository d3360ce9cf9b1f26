"""The `crawl` command, and `why`, which explains its choices."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from linkscent.cli.options import (
    DEFAULT_DB,
    Config,
    Db,
    EncoderFolder,
    Format,
    Mock,
    ModelLocation,
    NoEncoder,
    Phrase,
    encoder_setting,
    format_option,
)
from linkscent.cli.progress import run_with_progress
from linkscent.cli.terminal import command, count_of, echo, echo_warnings, print_result, run
from linkscent.core.database_url import Location

if TYPE_CHECKING:
    from linkscent.crawl.status import Status

INTERRUPTED = 130


def _section(title: str) -> Callable[..., Any]:
    def option(metavar: str | None, help: str, *names: str) -> Any:
        return Option(*names, metavar=metavar, help=help, rich_help_panel=title)

    return option


_start, _wanted, _scope = map(_section, ("Where to start", "What is wanted", "Where to go"))
_stop, _requests = map(_section, ("When to stop", "Requests"))
Texts = list[str] | None


def crawl(
    phrase: Annotated[str | None, Argument(metavar="[PHRASE]", help="What the pages should be about.")] = None,
    seeds: Annotated[Texts, _start("URL", "A start page. Repeat for more.", "--seed")] = None,
    sitemaps: Annotated[Texts, _start("URL", "A sitemap. Repeat for more.", "--sitemap")] = None,
    seeds_file: Annotated[Path | None, _start("FILE", "Start pages, a URL a line.")] = None,
    like: Annotated[Texts, _wanted("FILE|URL", "A page like those wanted, or a folder. Repeat for more.")] = None,
    unlike: Annotated[Texts, _wanted("FILE|URL", "A page unlike those wanted. Repeat for more.")] = None,
    classifier: Annotated[Path | None, _wanted("FOLDER", "One from `classify`.")] = None,
    label: Annotated[str | None, _wanted("NAME", "The classifier's label to look for.")] = None,
    relevance: Annotated[
        str | None, _wanted("FILE.py:NAME", "Your own function from a page to the probability that it is wanted.")
    ] = None,
    listings: Annotated[
        bool | None, _wanted(None, "Count tag pages and indexes as results.", "--listings/--no-listings")
    ] = None,
    same_site: Annotated[bool | None, _scope(None, "Stay on the seeds' sites.", "--same-site/--any-site")] = None,
    include: Annotated[Texts, _scope("REGEX", "Follow only links whose URL matches. Repeat for more.")] = None,
    exclude: Annotated[Texts, _scope("REGEX", "Follow no link whose URL matches. Repeat for more.")] = None,
    max_depth: Annotated[int | None, _scope("N", "The most links from a seed.")] = None,
    max_per_host: Annotated[int | None, _scope("N", "The most requests to one host.")] = None,
    allow_private: Annotated[
        bool | None, _scope(None, "Follow links to non-public addresses.", "--allow-private/--public-only")
    ] = None,
    max_pages: Annotated[int | None, _stop("N", "The most requests, earlier runs included.  [default: 100]")] = None,
    max_minutes: Annotated[float | None, _stop("N", "After this long.")] = None,
    enough: Annotated[int | None, _stop("N", "Once this many on-topic pages are stored.")] = None,
    patience: Annotated[int | None, _stop("N", "After this many requests in a row find nothing on topic.")] = None,
    delay: Annotated[float | None, _requests("SECONDS", "The least gap between two to one host.  [default: 1]")] = None,
    concurrency: Annotated[int | None, _requests("N", "How many at once.  [default: by the budget]")] = None,
    contact: Annotated[str | None, _requests("TEXT", "Your address, for the User-Agent.")] = None,
    headers: Annotated[Texts, _requests("'NAME: VALUE'", "For the seed's site. Repeat for more.", "--header")] = None,
    proxy: Annotated[
        str | None, _requests("URL|none", "An HTTP proxy, or none.  [default: from http_proxy and the like]")
    ] = None,
    lease: Annotated[
        float | None, _requests("SECONDS", "On PostgreSQL, how soon a silent worker is replaced.  [default: 30]")
    ] = None,
    javascript: Annotated[
        str | None, _requests("WHEN", "Run pages' scripts: always, never, or auto for pages that are empty without.")
    ] = None,
    browser: Annotated[str | None, _requests("PROGRAM", "The Chromium or Chrome that runs them.")] = None,
    db: Db = DEFAULT_DB,
    config: Config = None,
    clear: Annotated[
        Texts, Option(metavar="OPTION|all", help="Don't keep this option from the last run. Repeat for more.")
    ] = None,
    refresh: Annotated[bool | None, Option("--refresh", help="Check the stored pages again, on a new budget.")] = None,
    policy: Annotated[
        str | None, Option(metavar="NAME", help="How links are ranked: default, greedy, mdp or breadth.")
    ] = None,
    model: ModelLocation = None,
    encoder: EncoderFolder = None,
    no_encoder: NoEncoder = False,
    mock: Mock = None,
) -> None:
    """Fetch the pages on a topic, or like some examples.

    With only --db, it goes on with the latest crawl. Options stay as they were until you change or clear them.

    \b
    Example: linkscent crawl "birds of prey" --seed example.org --max-pages 200 --db birds.db
    """
    arguments = dict(locals())
    from linkscent.cli.crawl_display import CrawlDisplay
    from linkscent.crawl.runner import crawl
    from linkscent.mockweb.generator import mock_web

    arguments["encoder"] = encoder_setting(encoder, arguments.pop("no_encoder"))
    if arguments.pop("mock") is not None:
        arguments["transport"] = mock_web(str(mock))
    display = CrawlDisplay()
    crawling = crawl(**arguments, progress=display.show_stage)
    settings = run(crawling.check())
    resume = command("crawl", "--db", db, *(["--relevance", relevance] if relevance else []))
    try:
        run(display.follow(crawling))
    except KeyboardInterrupt:
        if crawling.status.under_way:
            echo(f"Interrupted after {_tally(crawling.status)}. To go on: {resume}", "yellow")
        else:  # nothing has been counted yet
            echo("Interrupted. To go on, run the same command again.", "yellow")
        raise Exit(INTERRUPTED) from None
    _conclude(crawling.status, db, display.best_url, resume, settings.has_secrets)


def _tally(status: "Status") -> str:
    requests, pages = count_of(status.requests, "request"), count_of(status.pages, "page")
    return f"{requests}: {pages} stored, {status.on_topic:,} on topic"


def _conclude(status: "Status", db: Location, best_url: str | None, resume: str, has_secrets: bool) -> None:
    from linkscent.crawl.status import Stop, higher_limits, problem_lines

    echo_warnings(problem_lines(status.problems))
    if status.unchanged or status.changed or status.dropped:
        echo(f"Refreshed: {status.unchanged:,} unchanged, {status.changed:,} changed, {status.dropped:,} gone.")
    if status.dropped:
        echo(f"Their last good copies are kept: {command('export', '--gone', '--db', db)}")
    echo(f"Stopped because {status.stop}. {_tally(status)}.", "bold")
    if status.forecast:
        echo(str(status.forecast))
    echo(f"  Get the pages:   {command('export', '--db', db, *([] if status.on_topic else ['--all']))} > pages.jsonl")
    if best_url:
        echo(f"  Explain one:     {command('why', best_url, '--db', db)}")
    if status.forecast and not status.forecast.pays and status.stop not in (Stop.TIME, Stop.ASKED):
        return
    further = higher_limits(status.stop, status.requests, status.max_pages, status.on_topic)
    if status.stop is Stop.FRONTIER:
        further = ["--seed", "ANOTHER_URL", *further]
    label = "Try again later:" if status.stop is Stop.FAILING_HOSTS else "Go further:"
    again = "  (and the options that can't be stored)" if has_secrets else ""
    echo(f"  {label:17}{' '.join([resume, *further])}{again}")


def why(
    page: Annotated[str, Argument(metavar="PAGE", help="A URL that the crawl met, or a stored page's title.")],
    db: Db = DEFAULT_DB,
    phrase: Phrase = None,
    format: Annotated[Format, format_option("it all")] = Format.TEXT,
) -> None:
    """Show how a page was reached, and the evidence for its score.

    \b
    Example: linkscent why https://example.org/owls --db birds.db
    """
    from linkscent.crawl.explanation import why

    found = run_with_progress("Reading the page", why(page, db, phrase=phrase))
    print_result(format, vars(found), found.lines())
