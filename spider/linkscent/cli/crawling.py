"""`crawl` and `why`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from linkscent.cli.mock import mock_web
from linkscent.cli.options import DEFAULT_DB, Config, Db, EncoderFolder, Mock, ModelPath, NoEncoder, encoder_setting
from linkscent.cli.terminal import command, counted, printable, run, say
from linkscent.core.crawling import ON_TOPIC
from linkscent.core.places import Place

if TYPE_CHECKING:
    from linkscent.crawl.explaining import Explanation
    from linkscent.crawl.status import Status

MAX_PROBLEMS_SHOWN = 5
INTERRUPTED = 130


def crawl(
    phrase: Annotated[str | None, Argument(metavar="PHRASE", help="What the pages should be about.")] = None,
    seeds: Annotated[list[str] | None, Option("--seed", metavar="URL", help="A start page. Repeat for more.")] = None,
    like: Annotated[
        list[str] | None,
        Option(metavar="FILE|URL", help="A page like those wanted, or a folder of them. Repeat for more."),
    ] = None,
    unlike: Annotated[list[str] | None, Option(metavar="FILE|URL", help="A page unlike those wanted.")] = None,
    classifier: Annotated[
        Path | None, Option(metavar="FOLDER", help="One from `classify`, to say what is wanted.")
    ] = None,
    label: Annotated[str | None, Option(metavar="NAME", help="The classifier's label to look for.")] = None,
    seeds_file: Annotated[Path | None, Option(metavar="FILE", help="Start pages, a URL a line.")] = None,
    sitemaps: Annotated[
        list[str] | None, Option("--sitemap", metavar="URL", help="A sitemap to start from. Repeat for more.")
    ] = None,
    max_pages: Annotated[
        int | None, Option(metavar="N", help="The most requests, earlier runs included.  [default: 100]")
    ] = None,
    db: Db = DEFAULT_DB,
    policy: Annotated[str | None, Option(metavar="NAME", help="default, greedy, mdp or breadth.")] = None,
    delay: Annotated[
        float | None, Option(metavar="SECONDS", help="The least gap between requests to a host.  [default: 1]")
    ] = None,
    same_site: Annotated[bool | None, Option("--same-site/--any-site", help="Stay on the seeds' sites.")] = None,
    include: Annotated[
        list[str] | None, Option(metavar="REGEX", help="Follow only links whose URL matches one of these.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="REGEX", help="Follow no link whose URL matches.")] = None,
    max_depth: Annotated[int | None, Option(metavar="N", help="The most links from a seed.")] = None,
    max_per_host: Annotated[int | None, Option(metavar="N", help="The most requests to one host.")] = None,
    refresh: Annotated[
        bool | None, Option("--refresh", help="Check the stored pages again first, on a new budget.")
    ] = None,
    allow_private: Annotated[
        bool | None, Option("--allow-private/--public-only", help="Follow links to non-public addresses.")
    ] = None,
    model: ModelPath = None,
    encoder: EncoderFolder = None,
    no_encoder: NoEncoder = False,
    enough: Annotated[int | None, Option(metavar="N", help="Stop once this many on-topic pages are stored.")] = None,
    max_minutes: Annotated[float | None, Option(metavar="N", help="Stop after this long.")] = None,
    patience: Annotated[
        int | None, Option(metavar="N", help="Stop after this many requests in a row find nothing on topic.")
    ] = None,
    concurrency: Annotated[int | None, Option(metavar="N", help="Requests at once.  [default: by budget]")] = None,
    lease: Annotated[
        float | None,
        Option(metavar="SECONDS", help="On a server: how soon a silent worker is replaced.  [default: 30]"),
    ] = None,
    contact: Annotated[str | None, Option(metavar="TEXT", help="Your address, for the User-Agent.")] = None,
    headers: Annotated[
        list[str] | None, Option("--header", metavar="'NAME: VALUE'", help="A request header for the seed's site.")
    ] = None,
    proxy: Annotated[str | None, Option(metavar="URL", help="An HTTP proxy for every request.")] = None,
    config: Config = None,
    mock: Mock = None,
) -> None:
    """Fetch the pages on a topic, or like some examples. Run it again to resume or extend.

    \b
    Example: linkscent crawl "birds of prey" --seed example.org --max-pages 200 --db birds.db
    """
    arguments = dict(locals())
    from linkscent.cli.display import CrawlDisplay
    from linkscent.crawl.session import crawl

    arguments["encoder"] = encoder_setting(encoder, arguments.pop("no_encoder"))
    if arguments.pop("mock") is not None:
        arguments["transport"] = mock_web(str(mock))
    display = CrawlDisplay()
    crawling = crawl(**arguments, progress=display.show_stage)
    try:
        run(display.follow(crawling))
    except KeyboardInterrupt:
        say(f"Interrupted after {_tally(crawling.status)}. The same command goes on from here.", "yellow")
        raise Exit(INTERRUPTED) from None
    _conclude(crawling.status, db, display.best_url, crawling.settings.refresh)


def _tally(status: "Status") -> str:
    return (
        f"{counted(status.requests, 'request')}: {counted(status.pages, 'page')} stored, {status.on_topic:,} on topic"
    )


def _conclude(status: "Status", db: Place, best_url: str | None, refreshed: bool) -> None:
    from linkscent.crawl.status import Stop

    for where, problem in list(status.problems.items())[:MAX_PROBLEMS_SHOWN]:
        say(f"{where}: {problem}.", "yellow")
    if len(status.problems) > MAX_PROBLEMS_SHOWN:
        say(f"...and {len(status.problems) - MAX_PROBLEMS_SHOWN:,} more.", "yellow")
    if status.unchanged or status.changed or status.dropped:
        say(f"Refreshed: {status.unchanged:,} unchanged, {status.changed:,} changed, {status.dropped:,} gone.")
    say(f"Stopped because {status.stop}. {_tally(status)}.", "bold")
    say(f"  Get the pages:   {command('export', '--db', db, *([] if status.on_topic else ['--all']))} > pages.jsonl")
    if best_url:
        say(f"  Explain one:     {command('why', best_url, '--db', db)}")
    further = {
        Stop.BUDGET: f"run the same command with --max-pages {2 * status.requests}",
        Stop.FRONTIER: "run the same command with another --seed",
        Stop.FAILING_HOSTS: "run the same command later",
        Stop.ENOUGH: f"run the same command with --enough {2 * status.on_topic}",
        Stop.TIME: "run the same command again",
        Stop.DRIED_UP: "run the same command again, or with another --seed",
    }
    if status.requests >= status.max_pages:
        further[Stop.ENOUGH] += f" --max-pages {2 * status.requests}"
    advice = further[status.stop or Stop.BUDGET]
    say(f"  Go further:      {advice}{', and without --refresh' if refreshed else ''}")


def why(url: Annotated[str, Argument(metavar="URL", help="A URL that the crawl met.")], db: Db = DEFAULT_DB) -> None:
    """Show how a page was reached, and the evidence for its score.

    \b
    Example: linkscent why https://example.org/owls --db birds.db
    """
    from linkscent.crawl.explaining import why

    found = run(why(url, db))
    for section in (_verdict(found), _path(found), _priority(found)):
        if section:
            print(printable("\n".join(section)), end="\n\n")


def _verdict(found: "Explanation") -> list[str]:
    lines = [found.url]
    if relevance := found.relevance:
        verdict = "on topic" if relevance.score >= ON_TOPIC else "off topic"
        lines.append(f'Score {relevance.score:.2f} for "{found.phrase}": {verdict}')
        lines.append(f"  {relevance.topic:.2f}  closeness of its text to the target point")
        lines.append(f"  {relevance.words:.2f}  match with the phrase's words")
        if relevance.meaning is not None:
            lines.append(f"  {relevance.meaning:.2f}  likeness of its opening to the phrase, by the sentence encoder")
    else:
        lines.append(f"No page is stored: {found.note or 'it is waiting its turn'}.")
    if found.requests:
        lines.append(f"Requests: {'; '.join(outcome.detail or outcome.result for outcome in found.requests)}")
    return lines


def _path(found: "Explanation") -> list[str]:
    lines = ["Path, with each page's score"]
    for number, step in enumerate(found.path):
        how = "redirect" if step.redirected else f'link "{" ".join(step.anchor.split())}"' if number else "seed"
        lines.append(f"  {'   -' if step.score is None else f'{step.score:.2f}'}  {step.url}  ({how})")
    return lines


def _priority(found: "Explanation") -> list[str]:
    if not found.priority_parts:
        return []
    total, pages = sum(found.priority_parts.values()), counted(found.linking_pages, "page")
    return [
        f"Priority {total:.2f} under the {found.policy} policy, from links on {pages}",
        *(f"  {value:5.2f}  {name}" for name, value in found.priority_parts.items()),
        *(["Those links were about"] if found.factors else []),
        *(f"  {share:4.0%}  {', '.join(words)}" for share, words in found.factors),
        *(["Linked from"] if found.links else []),
        *(f'  {source}  "{" ".join(anchor.split())}"' for source, anchor in found.links),
    ]
