"""What a page says about itself: its front matter, and its directives for crawlers.

The directives are robots, canonical and refresh. They come from `<meta>` and `<link>` tags, or from headers.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from selectolax.lexbor import LexborNode

from linkscent.core.records import AGENT, SITEMAP_ANCHOR, Document, Headers, Link
from linkscent.parse.feeds import head_links
from linkscent.text.control_characters import one_line

_END = r"(?:\r\n?+|\n)"
_REST = r"[^\r\n]*+"
_USUAL_KEYS = "title|authors?|date|summary|description|tags|category|slug|status|template|draft"
_SHALLOW_CHARACTERS = 1000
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

MAX_STUB_SECONDS, MAX_STUB_CHARACTERS = 15, 400
_REFRESH = re.compile(
    r"""\s*(\d{1,9}|(?=\.))[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?(?:'([^']+)|"([^"]+)|(\S.*))""", re.IGNORECASE
)
_CANONICAL = re.compile(r"""<([^<>]*)>[^<>]*?;\s*rel\s*=\s*"?canonical\b""", re.IGNORECASE)
_FOLLOWED, _LINK_FIELDS = {"next", "prev", "previous", "alternate"}, ("rel", "type", "title", "hreflang")
_RULES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")

Resolve = Callable[[str], tuple[str, str] | None]


@dataclass(frozen=True)
class FrontMatter:
    fields: dict[str, object] = field(default_factory=dict)  # the keys are in lower case
    end: int = 0  # some tool takes all before this for front matter, so it must not be edited
    text_start: int = 0  # 0 if it may as well be text, such as a paragraph between two rules
    is_properties: bool = False  # Logseq's, which are shown as text too

    def applied_to(self, document: Document) -> Document:
        """The document, with the title and aliases that are given here."""
        fields = self.fields if self.text_start or self.is_properties else {}
        title = next(iter(_strings(fields.get("title"))), document.title)
        return replace(document, title=title, aliases=_strings(fields.get("aliases") or fields.get("alias")))


def front_matter(text: str) -> FrontMatter:
    if not (match := _FRONT_MATTER.match(text)):
        return FrontMatter()
    if match["lines"]:
        loose, is_properties = _loose_fields(match["lines"]), "::" in match["lines"].partition("\n")[0]
        if is_properties and "alias" in loose:
            loose["alias"] = [name.strip(" []") for name in str(loose["alias"]).split(",")]
        return FrontMatter(loose, match.end(), 0, is_properties)
    source = match["json"] or match["fenced"]
    fields = _fields(source, match["fence"]) if _STARTS_WITH_FIELD.match(source) else None
    if not isinstance(fields, dict):
        return FrontMatter({}, match.end())
    return FrontMatter({key.lower(): value for key, value in fields.items()}, match.end(), match.end())


def _fields(source: str, fence: str | None) -> object:
    import yaml  # it loads slowly, and most crawls meet no front matter

    try:
        if fence == "---":
            # Both build only strings, lists and dicts. The quick one would overflow the stack on deep nesting.
            is_quick = yaml.__with_libyaml__ and len(source) < _SHALLOW_CHARACTERS
            return yaml.load(source, yaml.CBaseLoader if is_quick else yaml.BaseLoader) or {}
        return tomllib.loads(source) if fence == "+++" else json.loads(source)
    except (yaml.YAMLError, ValueError, RecursionError):
        return _loose_fields(source) if fence else None  # as when a title holds a colon


def _loose_fields(source: str) -> dict[str, object]:
    return {key.lower(): value for key, value in reversed(_FIELD_LINE.findall(source))}


def _strings(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, list) else [value]
    return tuple(one_line(value) for value in values if isinstance(value, str) and value.strip())


def with_directives(document: Document, headers: Headers, resolve: Resolve) -> Document:
    """The document with the directives of these headers, which may be real ones or from `tags_as_headers`."""
    directives, links = document.directives, document.links
    for name, value in headers:
        if name == "x-robots-tag":
            rules = set(_rules_for_us(value))
            if rules & {"noindex", "none"}:
                directives = directives._replace(noindex=True)
            if rules & {"nofollow", "none"}:
                directives = directives._replace(nofollow=True)
        elif name == "link" and (found := _CANONICAL.search(value)) and (target := resolve(found[1])):
            directives = directives._replace(canonical=directives.canonical or target[0])
        elif name in ("refresh", "noscript-refresh") and (found := _REFRESH.match(value)):
            target = resolve(found[2] or found[3] or found[4])
            if target and target[0] != document.url:
                if name == "refresh" and int(found[1] or 0) <= MAX_STUB_SECONDS and _is_stub(document, target[0]):
                    directives = directives._replace(moved_to=target[0])
                links = (Link(*target, document.title, None), *links)
    links += tuple(head_links(document, headers, resolve))
    return replace(document, directives=directives, links=links) if headers else document


def tags_as_headers(tags: Iterable[LexborNode]) -> Iterable[tuple[str, str]]:
    """The headers that `<meta>` and `<link>` tags are equivalent to."""
    for node in tags:
        fields = {name: (value or "").strip() for name, value in node.attributes.items()}
        name = (fields.get("name") or fields.get("http-equiv") or fields.get("rel", "")).lower()
        if name in ("robots", AGENT, "x-robots-tag"):
            yield "x-robots-tag", fields.get("content", "")
        elif name == "refresh":
            without_scripts = node.parent and node.parent.tag == "noscript"
            yield "noscript-refresh" if without_scripts else "refresh", fields.get("content", "")
        elif name == "canonical" and fields.get("href"):
            yield "link", f"<{fields['href']}>; rel=canonical"
        elif fields.get("href") and not _FOLLOWED.isdisjoint(name.split()):
            described = (f'; {it}="{fields[it].replace(chr(34), "")}"' for it in _LINK_FIELDS if it in fields)
            yield "link", f"<{fields['href']}>{''.join(described)}"


def _is_stub(document: Document, target: str) -> bool:
    links = (link for link in document.links if link.anchor != SITEMAP_ANCHOR)
    return len(document.text) <= MAX_STUB_CHARACTERS and all(link.url == target for link in links)


def _rules_for_us(value: str) -> Iterable[str]:
    """A robot's name and a colon address the rules after them to that robot alone."""
    ours = True
    for part in value.lower().split(","):
        name, colon, rest = part.strip().partition(":")
        if colon and re.fullmatch(r"[a-z][\w-]*", name) and name not in _RULES_WITH_VALUES:
            ours = name in (AGENT, "robots")
            part = rest
        if ours and ":" not in part:
            yield from part.replace(";", " ").split()
