"""The fields at the top of a Markdown or HTML file."""

import json
import re
import tomllib
from dataclasses import dataclass, field, replace

from linkscent.core.records import Document
from linkscent.text.cleanup import one_line

_END = r"(?:\r\n?+|\n)"
_REST = r"[^\r\n]*+"
_USUAL_KEYS = "title|authors?|date|summary|description|tags|category|slug|status|template|draft"
_FRONT_MATTER = re.compile(
    rf"""[\s\ufeff]*+(?:
      (?P<fence>---|\+\+\+|;;;)(?:yaml|toml|json|js)?[ \t]*+{_END}
        (?P<fenced>.*?)(?<=[\r\n])(?:(?P=fence)|\.\.\.)[ \t]*+(?:{_END}|\Z)
    | (?P<json>\{{\s*+"(?:{_REST}(?<=\}})|.*?[\r\n]\}}))[ \t]*+(?:{_END}|\Z)
    | (?P<lines>
        (?:[ \t-]*+[\w-]++::(?=\s){_REST}(?:{_END}|\Z))++  # Logseq's page properties
      | (?=(?i:{_USUAL_KEYS}):|[\w-]++:[ \t]{_REST}{_END}[\w-]++:[ \t])(?:[^\r\n]++(?:{_END}|\Z))++  # MultiMarkdown
    ))""",
    re.VERBOSE | re.DOTALL,
)
_STARTS_WITH_FIELD = re.compile(r"""\s*+(?:\Z|[#{]|\[[\w.]+\][ \t]*[\r\n]|[\w"' -]+[:=])""")
_FIELD_LINE = re.compile(r"(?<![^\r\n])(?:[ \t-]*+(?=[\w-]++::))?(\w[\w-]*+)[ \t]*+(?:::?|=)[ \t]*+([^\r\n]*)")


@dataclass(frozen=True)
class FrontMatter:
    fields: dict[str, object] = field(default_factory=dict)  # the keys are in lower case
    end: int = 0  # some tool takes all before this for front matter, so it must not be edited
    text_start: int = 0  # 0 if it may as well be text, such as a paragraph between two rules

    def applied_to(self, document: Document) -> Document:
        """The document, with the title and aliases that are given here."""
        fields = self.fields if self.text_start else {}
        title = next(iter(_strings(fields.get("title"))), document.title)
        return replace(document, title=title, aliases=_strings(fields.get("aliases") or fields.get("alias")))


def front_matter(text: str) -> FrontMatter:
    if not (match := _FRONT_MATTER.match(text)):
        return FrontMatter()
    if match["lines"]:
        return FrontMatter(_loose_fields(match["lines"]), match.end())
    source = match["json"] or match["fenced"]
    fields = _fields(source, match["fence"]) if _STARTS_WITH_FIELD.match(source) else None
    if not isinstance(fields, dict):
        return FrontMatter({}, match.end())
    return FrontMatter({key.lower(): value for key, value in fields.items()}, match.end(), match.end())


def _fields(source: str, fence: str | None) -> object:
    import yaml  # it loads slowly, and most crawls meet no front matter

    try:
        if fence == "---":
            return yaml.load(source, yaml.BaseLoader) or {}  # BaseLoader builds only strings, lists and dicts
        return tomllib.loads(source) if fence == "+++" else json.loads(source)
    except (yaml.YAMLError, ValueError, RecursionError):
        return _loose_fields(source) if fence else None  # as when a title holds a colon


def _loose_fields(source: str) -> dict[str, object]:
    return {key.lower(): value for key, value in reversed(_FIELD_LINE.findall(source))}


def _strings(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, list) else [value]
    return tuple(one_line(value) for value in values if isinstance(value, str) and value.strip())
