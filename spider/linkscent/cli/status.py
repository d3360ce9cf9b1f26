"""The `status` command."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from linkscent.cli.options import DEFAULT_DB, Db, Format, format_option
from linkscent.cli.progress import run_with_progress
from linkscent.cli.terminal import command, count_of, echo, print_lines, print_row, run

if TYPE_CHECKING:
    from linkscent.crawl.history import CrawlSummary


def status(
    db: Db = DEFAULT_DB, format: Annotated[Format, format_option("each crawl and source")] = Format.TEXT
) -> None:
    """Show a database's crawls, why each stopped, and what to type next.

    \b
    Example: linkscent status --db birds.db
    """
    from linkscent.crawl.history import list_crawls, list_sources

    crawls, sources = run_with_progress("Counting the results", list_crawls(db)), run(list_sources(db))
    if not crawls and not sources:
        echo(f"{db} holds no crawl and no indexed pages.")
    elif format is Format.JSONL:
        for crawl in crawls:
            steps = [step._asdict() | {"command": command(*step.arguments)} for step in crawl.next_steps]
            stop = crawl.stop and crawl.stop.name.lower()
            print_row({"kind": "crawl", **vars(crawl), "stop": stop, "next_steps": steps})
        for source in sources:
            print_row({"kind": "source", **source._asdict()})
    else:
        sections = [list(_lines(crawl, len(crawls) > 1)) for crawl in crawls]
        if sources:
            listed = (f"  {it.source}: {count_of(it.pages, 'page')}, stored {_ago(it.last_stored)}" for it in sources)
            sections.append(["Indexed", *listed])
        print_lines([line for section in sections for line in ("", *section)][1:])


def _lines(crawl: "CrawlSummary", has_others: bool) -> Iterator[str]:
    from linkscent.crawl.status import problem_lines

    remarks = [f"last active {_ago(crawl.last_active)}"] if crawl.last_active and crawl.state != "running" else []
    remarks += ["the default for export and why"] if crawl.is_latest and has_others else []
    yield f'"{crawl.phrase}"' + (f"  ({'; '.join(remarks)})" if remarks else "")
    requests = count_of(crawl.requests, "request")
    if crawl.max_pages:
        requests = f"{crawl.requests:,} of {count_of(crawl.max_pages, 'request')}"
    found = "" if crawl.on_topic is None else f": {count_of(crawl.pages, 'page')} scored, {crawl.on_topic:,} on topic"
    yield f"  {crawl.reason}"
    yield f"  {requests}{found}."
    yield from (f"  {line}" for line in problem_lines(crawl.problems))
    if crawl.forecast:
        yield f"  {crawl.forecast}"
    rows = [("Out of date", crawl.outdated), ("Settings", crawl.options)]
    for purpose, arguments in crawl.next_steps:
        rows.append((purpose, command(*arguments) + " > pages.jsonl" * (arguments[0] == "export")))
    if crawl.state != "running":
        rows += [("Give again", need) for need in crawl.needs]
        if not crawl.next_steps:
            rows.append(("Go on", "its settings were not kept, so run its first command again"))
    yield from (f"  {label + ':':18}{text}" for label, text in rows if text)


def _ago(time: str) -> str:
    hours = int((datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds() // 3600)
    if hours < 1:
        return "within the hour"
    return f"{count_of(hours, 'hour') if hours < 48 else count_of(hours // 24, 'day')} ago"
