"""Zola."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from linkscent.linker.sites.files import NO, exists, list_of, read_settings, table_of, text_of, word_of
from linkscent.linker.sites.generated import ADDRESS_STYLES, GeneratedSite, as_folder, shortcode_holds_prose, valid_url
from linkscent.linker.sites.plain import Section
from linkscent.parse.markdown import MarkdownHeading
from linkscent.text.slugs import only, unique_ids

_DATED = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.]+(?:Z|[+-][\d:]+))?\s?[_-]\s?(?=.)")
_LATIN = str.maketrans({"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th"})


class ZolaSite(GeneratedSite):
    name = "zola"
    markers = ("zola.toml", "config.toml")
    own_link = "@/"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.styles = {"internal": "@/", **ADDRESS_STYLES}
        self.settings = next(filter(None, (read_settings(root / name) for name in self.markers)), {})
        self.url = valid_url(text_of(self.settings, "base_url"))
        self._content = self.content_folder("content")
        self._default = text_of(self.settings, "default_language") or "en"

    @classmethod
    def is_root(cls, folder: Path) -> bool:
        return exists(folder / "content") and any("base_url" in read_settings(folder / it) for it in cls.markers)

    def contains(self, path: Path) -> bool:
        return path.is_relative_to(self._content)

    def leaves_out(self, path: Path) -> bool:
        ignored = any(fnmatchcase(path.as_posix(), it) for it in list_of(self.settings, "ignored_content"))
        return ignored or path.suffix != ".md" or word_of(self.fields(path), "render") in NO

    def edition(self, path: Path) -> str:
        code = Path(path.stem).suffix[1:]
        return code if code in table_of(self.settings, "languages") else self._default

    def address(self, path: Path) -> str | None:
        fields, language = self.fields(path), self.edition(path)
        if own := text_of(fields, "path"):
            return as_folder(own)
        folders, name = path.parent.relative_to(self._content).parts, path.stem.removesuffix(f".{language}")
        prefix = "" if language == self._default else language
        if name == "_index":
            return as_folder(prefix, *folders)
        if name == "index" and folders:
            folders, name = folders[:-1], folders[-1]
        if word_of(self.settings, "slugify.paths_keep_dates") != "true" and (dated := _DATED.match(name)):
            name = name[dated.end() :]
        slug = _slug(text_of(fields, "slug") or name, word_of(self.settings, "slugify.paths"))
        return as_folder(prefix, *folders, slug) if slug else None

    def redirects(self, path: Path) -> list[str]:
        return [f"/{it.lstrip('/')}" for it in list_of(self.fields(path), "aliases")]

    def holds_prose(self, container: str) -> bool:
        kind, _, name = container.partition(" ")
        if kind != "{%":
            return super().holds_prose(container)
        folders = [
            it / "templates/shortcodes" for it in (self.root, self.root / "themes" / text_of(self.settings, "theme"))
        ]
        return shortcode_holds_prose(name, (it / f"{name}.html" for it in folders), r"\bbody\b[^{}]*\|\s*markdown")

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        if style != "internal":
            return super().href(style, source, target, section)
        page = target.relative_to(self._content).as_posix()
        link = f"@/{page}#{section.id}" if section.id else f"@/{page}"
        if source.suffix != ".md" or re.search(r"[<>\\|#%]", page):
            return None
        return f"<{link}>" if re.search(r"[\s()]", link) else link

    def heading_ids(self, headings: Sequence[MarkdownHeading]) -> Iterable[str]:
        own = [it.own_id if it.attributes.startswith("{") else "" for it in headings]
        slugs = [_slug(it.text, word_of(self.settings, "slugify.anchors")) for it in headings]
        made = unique_ids((slug for slug, own_id in zip(slugs, own, strict=True) if slug and not own_id), own)
        return [own_id or (slug and next(made)) for slug, own_id in zip(slugs, own, strict=True)]


def _slug(text: str, strategy: str) -> str:
    """Empty where Zola would spell out another script or a symbol in ASCII, by tables of its own."""
    if strategy in ("safe", "off"):
        return re.sub(r"\s", "_", text) if text.isprintable() and not re.search(r'[<>:"/\\|?*#()\[\]]', text) else ""
    latin = only(unicodedata.normalize("NFD", text.lower().translate(_LATIN)), tuple("LNPSZC"))
    latin = re.sub("[\u00a0\u2010-\u2015\u2018-\u201f\u2026]", " ", latin)
    return "-".join(re.findall("[a-z0-9]+", latin)) if latin.isascii() else ""
