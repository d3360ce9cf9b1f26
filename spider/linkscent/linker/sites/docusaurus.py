"""Docusaurus. Its settings are a program, so only those that are written as plain strings are read."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from linkscent.linker.sites.files import exists, read_text, text_of
from linkscent.linker.sites.generated import ADDRESS_STYLES, GeneratedSite, as_folder, valid_url
from linkscent.linker.sites.plain import FILE_LINK, Section
from linkscent.parse.markdown import MarkdownHeading

_SETTINGS = [f"{folder}docusaurus.config.{it}" for folder in ("", "website/") for it in ("js", "ts", "mjs", "cjs")]
_STRING = r"""\b{}\s*:\s*['"`]([^'"`$]*)['"`]"""
_NUMBER_PREFIX = re.compile(r"^(?!\d+[-_.]\d)\d+\s*[-_.]+\s*(?=[^-_.\s])")
_DATED_POST = re.compile(r"(?P<folder>.*?)(?P<date>\d{4}[-/]\d\d?[-/]\d\d?)[-/]?(?P<name>.*?)(?:/index)?")
# Where a plugin's files are, within the site, in each translation or version.
_OTHER_EDITION = re.compile(
    r"(?:i18n/(?P<language>[^/]+)/docusaurus-plugin-content-(?P<plugin>docs|blog|pages)(?:/current)?|versioned_docs)"
    r"(?:/version-(?P<version>[^/]+))?(?=/)"
)


class DocusaurusSite(GeneratedSite):
    name = "docusaurus"
    markers = tuple(_SETTINGS)
    own_link = r"(?!\w+:)[^#]*\.mdx(?:#|$)"
    suffixes = (".md", ".mdx")

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.styles = {"file": FILE_LINK, "path": ADDRESS_STYLES["path"]}
        file = next((root / name for name in _SETTINGS if exists(root / name)), root / _SETTINGS[0])
        self._home, program = file.parent, re.sub(r"(?m)^\s*//.*", "", read_text(file))
        self.url = valid_url(_string("url", program).rstrip("/") + _string("baseUrl", program))
        self._plugins = {"pages": (self._home / "src/pages", "")}  # the folder and the route of each
        for plugin in ("docs", "blog"):
            block = re.search(rf"\b{plugin}\s*:\s*\{{((?:[^{{}}]|\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}})*)", program)
            options = re.sub(r"\{[^{}]*\}", "", block[1]) if block else ""
            folder = (self._home / (_string("path", options) or plugin)).resolve()
            self._plugins[plugin] = folder, _string("routeBasePath", options) or plugin
        if not exists(file):
            self._plugins["docs"] = self.content_folder("docs"), "docs"
        self.settings = {"routes": [route for _, route in self._plugins.values()]}

    def _place(self, path: Path) -> tuple[str, Path, str, str] | None:
        """A page's plugin, its path within that plugin's folder, its language and its version."""
        relative = path.relative_to(self._home).as_posix() if path.is_relative_to(self._home) else ""
        if found := _OTHER_EDITION.match(relative):
            return (
                found["plugin"] or "docs",
                Path(relative[found.end() + 1 :]),
                found["language"] or "",
                found["version"] or "",
            )
        inside = ((name, folder) for name, (folder, _) in self._plugins.items() if path.is_relative_to(folder))
        return next(((name, path.relative_to(folder), "", "") for name, folder in inside), None)

    def contains(self, path: Path) -> bool:
        return self._place(path) is not None

    def leaves_out(self, path: Path) -> bool:
        place = self._place(path)
        return not place or path.suffix not in self.suffixes or any(part.startswith("_") for part in place[1].parts)

    def edition(self, path: Path) -> str:
        return "/".join(filter(None, (self._place(path) or ())[2:]))

    def address(self, path: Path) -> str | None:
        """A version's route depends on which is the latest. Docusaurus adds the language to a link's path itself."""
        if not (place := self._place(path)) or place[3]:
            return None
        (plugin, relative, _, _), fields = place, self.fields(path)
        slug, parts = text_of(fields, "slug"), list(relative.with_suffix("").parts)
        if plugin == "docs":
            is_index = parts[-1].lower() in ("index", "readme", "".join(parts[-2:-1]).lower())
            parts = [_NUMBER_PREFIX.sub("", part) for part in parts]
            own = slug or ("" if is_index else text_of(fields, "id") or parts[-1])
            parts = [slug] if slug.startswith("/") else [*parts[:-1], own]
        elif slug:
            parts = [slug]
        elif plugin == "blog" and (post := _DATED_POST.fullmatch("/".join(parts))):
            parts = [post["date"].replace("-", "/"), post["folder"], post["name"]]
        elif parts[-1] == "index":
            parts.pop()
        return as_folder(self._plugins[plugin][1], *parts).rstrip("/") or "/"

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        """A link to a file works only within one plugin."""
        if style == "file" and (self._place(source) or "-")[0] != (self._place(target) or "-")[0]:
            return None
        return super().href(style, source, target, section)

    def heading_ids(self, headings: Sequence[MarkdownHeading]) -> Iterable[str]:
        """The theme gives no id to a heading of the first level."""
        return (heading.fragment if heading.level > 1 else "" for heading in headings)


def _string(key: str, program: str) -> str:
    return found[1] if (found := re.search(_STRING.format(key), program)) else ""
