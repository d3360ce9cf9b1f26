"""MkDocs, with Material's blog and the static-i18n plugin."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from linkscent.linker.sites.files import (
    NO,
    date_of,
    exists,
    list_of,
    merged,
    read_settings,
    setting,
    table_of,
    text_of,
    word_of,
)
from linkscent.linker.sites.generated import GeneratedSite, as_folder, is_ignored, matches, valid_url
from linkscent.linker.sites.plain import FILE_LINK, WIKI_LINK, PublishStatus, Section
from linkscent.parse.markdown import MarkdownHeading

# The extensions that make each container's body Markdown.
_EXTENSIONS = {
    "!!!": {"admonition"},
    "???": {"pymdownx.details"},
    "===": {"pymdownx.tabbed"},
    "<div markdown>": {"md_in_html", "extra", "pymdownx.extra"},
}
_MAX_INHERITED = 10


class MkDocsSite(GeneratedSite):
    name = "mkdocs"
    markers = ("mkdocs.yml", "mkdocs.yaml")
    own_link = "(?!)"  # its links are plain ones
    suffixes = (".md", ".markdown")

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.styles = {"file": FILE_LINK, "wiki": WIKI_LINK, "path": "(?!)"}  # MkDocs checks only links to files
        self.settings = next(filter(None, (_with_inherited(root / name) for name in self.markers)), {})
        self.url = valid_url(text_of(self.settings, "site_url"))
        self._docs = self.content_folder(text_of(self.settings, "docs_dir") or "docs")
        self._plugins = {
            it.removeprefix("material/"): value for it, value in table_of(self.settings, "plugins").items()
        }
        extensions = table_of(self.settings, "markdown_extensions")
        self._extensions = {name.removeprefix("markdown.extensions."): value for name, value in extensions.items()}
        languages = setting(self._plugins, "i18n.languages")
        listed = languages if isinstance(languages, list) else []
        self._languages = {text_of(it, "locale") for it in listed} - {""}
        self._default = next((text_of(it, "locale") for it in listed if word_of(it, "default") == "true"), "")

    def contains(self, path: Path) -> bool:
        return path.is_relative_to(self._docs)

    def status(self, path: Path) -> PublishStatus:
        relative = path.relative_to(self._docs)
        patterns = (text_of(self.settings, key).splitlines() for key in ("draft_docs", "exclude_docs"))
        if any(is_ignored(relative.parts, it) for it in patterns):
            return PublishStatus.DRAFT
        return super().status(path)

    def leaves_out(self, path: Path) -> bool:
        relative = path.relative_to(self._docs).as_posix()
        return (
            relative.startswith("templates/")
            or path.suffix == ".mdx"
            or (path.name == "README.md" and exists(path.with_name("index.md")))
            or any(fnmatchcase(relative, glob) for glob in list_of(self._plugins, "exclude.glob"))
            or any(matches(f"^(?:{pattern})", relative) for pattern in list_of(self._plugins, "exclude.regex"))
        )

    def edition(self, path: Path) -> str:
        marks = Path(path.stem).suffix[1:], path.relative_to(self._docs).parts[0]
        return next((mark for mark in marks if mark in self._languages), self._default)

    def address(self, path: Path) -> str | None:
        relative, language = self._unmarked(path).relative_to(self._docs), self.edition(path)
        if path.suffix not in self.suffixes:
            return f"/{relative.as_posix()}"
        folders = [it for it in relative.parent.parts if it != language]
        stem = "index" if relative.stem == "README" else relative.stem
        blog = Path(text_of(self._plugins, "blog.blog_dir") or "blog")
        if "blog" in self._plugins and relative.is_relative_to(blog / "posts"):
            fields = self.fields(path)
            if not (date := date_of(fields, "date", "date.created")) or not text_of(fields, "slug"):
                return None
            folders, stem = [blog.as_posix(), f"{date:%Y/%m/%d}"], text_of(fields, "slug")
        start = as_folder("" if language == self._default else language, *folders)
        if word_of(self.settings, "use_directory_urls") in NO:
            return f"{start}{stem}.html"
        return start if stem == "index" else f"{start}{stem}/"

    def redirects(self, path: Path) -> list[str]:
        moved, name = table_of(self._plugins, "redirects.redirect_maps"), path.relative_to(self._docs).as_posix()
        return [f"/{old}" for old, new in moved.items() if new == name]

    def holds_prose(self, container: str) -> bool:
        needed = _EXTENSIONS.get(container, set())
        return bool(needed & self._extensions.keys() if self.settings else needed)

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        if style == "file" and source.suffix not in self.suffixes:
            return None  # it is copied as it is, so its links must be addresses
        return super().href(style, source, self._unmarked(target) if style == "file" else target, section)

    def _unmarked(self, path: Path) -> Path:
        """Without a language in its name, which the plugin fills in."""
        stem = Path(path.stem)
        return path.with_name(stem.stem + path.suffix) if stem.suffix[1:] in self._languages else path

    def heading_ids(self, headings: Sequence[MarkdownHeading]) -> Iterable[str]:
        has_attributes = not self.settings or {"attr_list", "extra", "pymdownx.extra"} & self._extensions.keys()
        own = [it.own_id if has_attributes and it.attributes.startswith("{") else "" for it in headings]
        shown = (
            it.text if has_attributes or it.attributes[:1] != "{" else f"{it.text} {it.attributes}" for it in headings
        )
        slugs = [self._slug(text) for text, own_id in zip(shown, own, strict=True) if not own_id]
        made = _numbered([slug or "" for slug in slugs], {"", *own})
        return [own_id or (next(made) if None not in slugs else "") for own_id in own]

    def _slug(self, text: str) -> str | None:
        function = text_of(self._extensions, "toc.slugify")
        separator = text_of(self._extensions, "toc.separator") or "-"
        text = " ".join(text.split())
        if "pymdownx.slugs" in function and not re.search("encode|normalize|gfm|cased|fold|ascii", function):
            text = re.sub("<[^<>]*>", "", unicodedata.normalize("NFC", text)).strip()
            text = text.lower() if re.search("lower|uslugify", function) else text
            return re.sub(r"[^\w\- ]", "", text).replace(" ", separator)
        if function and "markdown.extensions.toc.slugify" not in function:
            return None
        if "unicode" not in function:
            text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        words = re.sub(r"[^\w\s-]", "", text).strip().lower()
        return re.sub(rf"[{re.escape(separator)}\s]+", lambda _: separator, words)


def _numbered(slugs: Iterable[str], used: set[str]) -> Iterator[str]:
    """Python-Markdown counts on from a number that a slug already ends in."""
    latest: dict[str, str] = {}
    for slug in slugs:
        unique = latest.get(slug, slug)
        while unique in used:
            counted = re.fullmatch(r"(.*)_([0-9]{1,99})", unique)
            unique = f"{counted[1]}_{int(counted[2]) + 1}" if counted else f"{unique}_1"
        used.add(unique)
        latest[slug] = unique
        yield unique


def _with_inherited(path: Path, depth: int = _MAX_INHERITED) -> dict[str, object]:
    settings = read_settings(path)
    if not depth or not (parent := text_of(settings, "INHERIT")):
        return settings
    return merged(_with_inherited(path.parent / parent, depth - 1), settings)
