"""Jekyll, and GitHub Pages."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC
from fnmatch import fnmatchcase
from pathlib import Path

from linkscent.linker.sites.files import (
    MARKDOWN_SUFFIXES,
    YES,
    Fields,
    date_in,
    date_of,
    exists,
    list_of,
    read_front_matter,
    read_settings,
    read_text,
    setting,
    table_of,
    text_of,
    word_of,
)
from linkscent.linker.sites.generated import ADDRESS_STYLES, GeneratedSite, shortcode_holds_prose, valid_url
from linkscent.linker.sites.plain import FILE_LINK, Section, safe_href
from linkscent.parse.markdown import MarkdownHeading
from linkscent.text.slugs import github_slug, lower_each, only

_POST = re.compile(r"\d{4}-\d\d?-\d\d?-(.+)")
_PERMALINKS = {
    "date": "/:categories/:year/:month/:day/:title:output_ext",
    "pretty": "/:categories/:year/:month/:day/:title/",
    "ordinal": "/:categories/:year/:y_day/:title:output_ext",
    "none": "/:categories/:title:output_ext",
}
_DATE_CODES = {"year": "%Y", "month": "%m", "day": "%d", "short_year": "%y", "y_day": "%j", "short_month": "%b"}
_TEMPLATES = {"baseurl": "{{ site.baseurl }}%s", "relative_url": "{{ '%s' | relative_url }}"}
_TAG, _BASE = r"\{%-?\s*(?:post_url|link)\s", r"\{\{-?\s*site\.baseurl\s*-?\}\}"


class JekyllSite(GeneratedSite):
    name = "jekyll"
    markers = ("_config.yml", "_config.yaml", "_config.toml")
    own_link = rf"{_TAG}|\{{\{{.*(?:site\.baseurl|relative_url)"
    suffixes = (".md", ".markdown", ".html", ".htm")

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.settings = settings = next(filter(None, (read_settings(root / name) for name in self.markers)), {})
        self.url = valid_url(f"{text_of(settings, 'url').rstrip('/')}/{text_of(settings, 'baseurl').strip('/')}")
        self._source = (root / text_of(settings, "source")).resolve()
        self._collections = {"posts": {"output": "true"}, **table_of(settings, "collections")}
        gems = re.sub("#.*", "", read_text(root / "Gemfile"))
        has_pages_theme = text_of(settings, "remote_theme") or text_of(settings, "theme").startswith("jekyll-theme-")
        is_github_pages = "github-pages" in gems if gems else bool(has_pages_theme)
        plugins = " ".join([gems, *list_of(settings, "plugins")])
        self._needs_front_matter = not (is_github_pages or "jekyll-optional-front-matter" in plugins)
        self.styles = {
            "tag": _TAG,
            "baseurl": rf"{_BASE}(?!/?\{{%)",
            "relative_url": r"\{\{.*relative_url",
            **ADDRESS_STYLES,
        }
        # The tags leave out the base URL before Jekyll 4, and GitHub Pages runs Jekyll 3.
        locked, prefixed = read_text(root / "Gemfile.lock"), {"baseurl and tag": rf"{_BASE}/?{_TAG}"}
        if text_of(settings, "baseurl").strip("/") and (is_github_pages or " jekyll (3." in locked):
            self.styles = {**prefixed, **self.styles}
        elif " jekyll (4." not in locked:
            self.styles = {**self.styles, **prefixed}
        if is_github_pages or "jekyll-relative-links" in plugins:
            self.styles = {"file": FILE_LINK, **self.styles}

    @classmethod
    def is_root(cls, folder: Path) -> bool:
        """Hexo and Jupyter Book name their settings alike."""
        return super().is_root(folder) and not any(
            exists(folder / it) for it in ("scaffolds", "source/_posts", "_toc.yml")
        )

    def contains(self, path: Path) -> bool:
        """A file without front matter is copied as it is, unless it is a post or a part of other pages."""
        if not path.is_relative_to(self._source) or path.suffix not in self.suffixes:
            return False
        is_optional = not self._needs_front_matter and path.suffix in MARKDOWN_SUFFIXES
        is_run = is_optional or self._collection(path) in ("posts", "drafts", "includes", "layouts")
        return is_run or bool(read_front_matter(path).text_start) or not exists(path)

    def _collection(self, path: Path) -> str:
        """Empty for an ordinary page."""
        return next((it[1:] for it in path.parent.relative_to(self._source).parts if it.startswith("_")), "")

    def fields(self, path: Path) -> Fields:
        relative, collection = path.relative_to(self._source).as_posix(), self._collection(path)
        kind = collection if collection in self._collections else "pages"
        fields: dict[str, object] = {"date": path.name} if kind == "posts" else {}
        defaults = setting(self.settings, "defaults")
        for it in sorted(defaults if isinstance(defaults, list) else [], key=lambda it: len(text_of(it, "scope.path"))):
            if _is_under(relative, text_of(it, "scope.path")) and text_of(it, "scope.type") in ("", kind):
                fields |= table_of(it, "values")
        return fields | read_front_matter(path).fields

    def leaves_out(self, path: Path) -> bool:
        relative, collection = path.relative_to(self._source).as_posix(), self._collection(path)
        excluded = any(_is_under(relative, it) for it in [*list_of(self.settings, "exclude"), "vendor/bundle"])
        if excluded or path.name.startswith(("_", "#", "~")):
            return relative not in list_of(self.settings, "include")
        if collection == "posts":
            return not _POST.fullmatch(path.stem)
        if collection in self._collections:
            return word_of(self._collections[collection], "output") not in YES
        return bool(collection) and f"_{collection}" not in list_of(self.settings, "include")

    def edition(self, path: Path) -> str:
        default = word_of(self.settings, "default_lang") or word_of(self.settings, "lang") or "en"
        return word_of(self.fields(path), "lang") or default

    def address(self, path: Path) -> str | None:
        fields, collection = self.fields(path), self._collection(path)
        style = text_of(self.settings, "permalink") or "date"
        style = _PERMALINKS.get(style, style)
        ending = "/" if style.endswith("/") else ":output_ext" if style.endswith(":output_ext") else ""
        parts = path.relative_to(self._source).with_suffix("").parts
        if collection in self._collections:
            at = parts.index(f"_{collection}")
            usual = style if collection == "posts" else f"/:collection/:path{ending}"
            pattern = text_of(self._collections[collection], "permalink") or usual
            values = _document_values(fields, parts[:at], parts[at + 1 :]) | {"collection": collection}
        else:
            pattern = "/:path/" if path.stem == "index" else f"/:path/:basename{ending}"
            values = {"path": "/".join(parts[:-1]), "basename": path.stem}
        pattern, values["output_ext"] = text_of(fields, "permalink") or pattern, ".html"
        if not values.keys() >= set(re.findall(r":([a-z_]+)", pattern)):
            return None
        address = re.sub("//+", "/", "/" + re.sub(r":([a-z_]+)", lambda token: values[token[1]], pattern))
        return None if re.search(r"\.(?:[./]|$)", address) else address  # Jekyll drops such dots, in several ways

    def redirects(self, path: Path) -> list[str]:
        return [f"/{it.lstrip('/')}" for it in list_of(self.fields(path), "redirect_from")]

    def holds_prose(self, container: str) -> bool:
        kind, _, name = container.partition(" ")
        if container == "<div>":
            return word_of(self.settings, "kramdown.parse_block_html") in YES
        return shortcode_holds_prose(name) if kind == "{%" else super().holds_prose(container)

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        if word_of(self.fields(source), "render_with_liquid") == "false" and style not in ("file", *ADDRESS_STYLES):
            return None
        fragment, relative = safe_href("", section.id), target.relative_to(self._source).as_posix()
        if style in ("tag", "baseurl and tag") and not re.search(r"[{}%]", relative):
            tag = f"post_url {target.stem}" if re.fullmatch(r"_posts/[^/ ]+", relative) else f"link {relative}"
            return f"{'' if style == 'tag' else '{{ site.baseurl }}'}{{% {tag} %}}{fragment}"
        if style in _TEMPLATES and (address := self.address(target)):
            return _TEMPLATES[style] % safe_href(address, "") + fragment
        if style == "file" and source.suffix not in MARKDOWN_SUFFIXES:
            return None  # the plugin that resolves these reads only Markdown
        return super().href(style, source, target, section)

    def heading_ids(self, headings: Sequence[MarkdownHeading]) -> Iterable[str]:
        """kramdown counts each slug's uses, and doesn't mind if the result is another heading's id."""
        is_gfm, uses, used = word_of(self.settings, "kramdown.input") in ("", "gfm"), Counter[str](), set()
        is_off = word_of(self.settings, "kramdown.auto_ids") == "false"
        for heading in headings:
            made = heading.own_id if re.fullmatch(r"\n.*|\{#[A-Za-z_][\w:.-]*\}", heading.attributes) else ""
            if not made and not is_off:
                slug = github_slug(lower_each(heading.text)) if is_gfm else _kramdown_slug(heading.source)
                made = f"{slug}-{uses[slug]}" if uses[slug] else slug
                uses[slug] += 1
                made = "" if heading.attributes.startswith("{") or re.search(r"--|<|!\[", heading.source) else made
            yield "" if made in used else made
            used.add(made)


def _is_under(relative: str, pattern: str) -> bool:
    pattern = pattern.strip("/").removeprefix("./")
    return not pattern or fnmatchcase(relative, pattern) or fnmatchcase(relative, f"{pattern}/*")


def _document_values(fields: Fields, above: tuple[str, ...], within: tuple[str, ...]) -> dict[str, str]:
    """What a permalink's tokens stand for, in a post or another document of a collection."""
    name = found[1] if (found := _POST.fullmatch(within[-1])) else within[-1]
    slug = text_of(fields, "slug") or name
    listed = text_of(fields, "categories").split() or list_of(fields, "categories")
    categories = dict.fromkeys(it.lower() for it in [*above, *listed, *list_of(fields, "category")])
    values = {"title": _slugified(slug, "._~!$&'()+,;=@"), "slug": _slugified(slug).lower(), "path": "/".join(within)}
    values |= {"name": _slugified(within[-1]).lower(), "categories": "/".join(categories)}
    date = date_of(fields, "date") or date_in(within[-1])
    # With a time zone, the day depends on the zone of the machine that builds the site.
    if date and not (date.tzinfo and date.astimezone(UTC).day != date.day):
        values |= {token: date.strftime(code) for token, code in _DATE_CODES.items()}
        values |= {"i_month": str(date.month), "i_day": str(date.day)}
    return values


def _slugified(text: str, kept: str = "") -> str:
    return "-".join("".join(only(char, ("L", "M", "Nd"), kept) or " " for char in text).split())


def _kramdown_slug(source: str) -> str:
    return re.sub(r"^[^a-zA-Z]+|[^a-zA-Z0-9 -]", "", source).replace(" ", "-").lower() or "section"
