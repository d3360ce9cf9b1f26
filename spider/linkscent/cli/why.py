"""`why`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from linkscent.cli.options import DEFAULT_DB, Db, Format, format_option
from linkscent.cli.terminal import count_of, print_row, printable, run
from linkscent.core.records import ON_TOPIC

if TYPE_CHECKING:
    from linkscent.crawl.report import Explanation


def why(
    page: Annotated[str, Argument(metavar="PAGE", help="A URL that the crawl met, or a stored page's title.")],
    db: Db = DEFAULT_DB,
    format: Annotated[Format, format_option("it all")] = Format.TEXT,
) -> None:
    """Show how a page was reached, and the evidence for its score.

    \b
    Example: linkscent why https://example.org/owls --db birds.db
    """
    from linkscent.crawl.report import why

    found = run(why(page, db))
    if format is Format.JSONL:
        print_row(vars(found))
        return
    for section in (_verdict(found), _path(found), _priority(found)):
        if section:
            print(printable("\n".join(section)), end="\n\n")


def _verdict(found: "Explanation") -> list[str]:
    lines = [found.url]
    if relevance := found.relevance:
        verdict = "on topic" if relevance.score >= ON_TOPIC else "off topic"
        if found.verdict is not None:
            verdict = f"but feedback marks it {'good' if found.verdict else 'bad'}, which export follows"
        lines.append(f'Score {relevance.score:.2f} for "{found.phrase}": {verdict}')
        if found.by_function:
            lines.append("  That is your relevance function's answer. It doesn't rest on these:")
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
    total, pages = sum(found.priority_parts.values()), count_of(found.linking_pages, "page")
    return [
        f"Priority {total:.2f} under the {found.policy} policy, from links on {pages}",
        *(f"  {value:5.2f}  {name}" for name, value in found.priority_parts.items()),
        *(["Those links were about"] if found.factors else []),
        *(f"  {share:4.0%}  {', '.join(words)}" for share, words in found.factors),
        *(["Linked from"] if found.links else []),
        *(f'  {source}  "{" ".join(anchor.split())}"' for source, anchor in found.links),
    ]
