"""Rewords a message for the web page, whose user has fields to fill in and no options to type."""

import re

from linkscent.core.settings import CrawlSettings

# The page's control for each option.
LABELS = {
    "phrase": "Phrase",
    "seed": "Start pages",
    "max-pages": "Requests",
    "same-site": "Stay on the start pages' sites",
    "listings": "Count tag pages and indexes as results",
    "delay": "Seconds between requests to a host",
    "max-depth": "Most links from a start page",
    "include": "Follow only URLs that match",
    "exclude": "Follow no URL that matches",
    "sitemap": "Sitemaps",
    "encoder": "Use the sentence encoder",
    "allow-private": "Follow links to private addresses",
    "all": "Off-topic ones too",
    "chunks": "A row a passage",
}
_SERVE_OPTIONS = ("db", "mock", "config")
_SETTINGS = {name.replace("_", "-") for name in CrawlSettings.model_fields} - {"like"}  # search has that option too
_INVALID_FIELD = re.compile(r"^([a-z-]+)(?:\.\d+)?(?=: )")  # as `Validated.check` names it
# Quotations are the user's own words, and a command in backticks is for a terminal.
_QUOTATION_OR_OPTION = re.compile(
    r"""
    "[^"]*" | \B'[^']*'\B | `(?!--|[ ,.;])[^`]*`
    | (?<![^\s(]) (?P<tick>`)? --(?P<name>[a-z][a-z-]*)
      (?:[ ](?P<value>(?<=--clear[ ])[a-z-]+|[A-Z]{3,}|auto|always|never|none|\d+(?:\.\d+)?)\b)? (?(tick)`)
    """,
    re.VERBOSE,
)


def for_the_page(message: str) -> str:
    """An option becomes its field's label. One with no field is said to be a setting, or an option of some command."""
    message = _INVALID_FIELD.sub(lambda match: _label(match[1]) or match[0], message)
    return _QUOTATION_OR_OPTION.sub(_reword, message)


def _label(name: str) -> str | None:
    label = LABELS.get(name) or LABELS.get(name.removesuffix("s"))
    return label and f"“{label}”"


def _reword(match: re.Match[str]) -> str:
    if not (name := match["name"]):
        return match[0]
    value = match["value"] if match["value"] and not match["value"].isupper() else ""  # or it is a placeholder
    if label := _label(name):
        return f"{label} {value}".rstrip()
    if setting := next((it for it in (name, f"{name}s") if it in _SETTINGS), None):
        return f"the setting `{setting}{value and f' = {value}'}`"
    if name in _SERVE_OPTIONS:
        return f"`serve --{name}`"
    return match[0] if match["tick"] else f"the command line's `--{name}{value and f' {value}'}`"
