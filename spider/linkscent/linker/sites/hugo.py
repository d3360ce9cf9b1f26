"""Hugo."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from linkscent.linker.sites.files import (
    NO,
    YES,
    Fields,
    date_in,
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
from linkscent.linker.sites.generated import (
    ADDRESS_STYLES,
    GeneratedSite,
    as_folder,
    matches,
    shortcode_holds_prose,
    valid_url,
)
from linkscent.linker.sites.plain import FILE_LINK, Section
from linkscent.parse.markdown import MarkdownHeading
from linkscent.text.slugs import lower_each, only, unique_ids

_FORMATS = ("toml", "yaml", "yml", "json")
_DATE_CODES = {"year": "%Y", "month": "%m", "day": "%d", "monthname": "%B", "weekdayname": "%A", "06": "%y"}


class HugoSite(GeneratedSite):
    name = "hugo"
    markers = (*(f"hugo.{it}" for it in _FORMATS), "config/_default", "archetypes")
    own_link = r"\{\{[<%]\s*(?:rel)?ref\s"
    finds_by_name = True
    suffixes = (".md", ".markdown", ".html", ".htm")

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.styles = {"relref": r"\{\{[<%]\s*relref", "ref": r"\{\{[<%]\s*ref", **ADDRESS_STYLES}
        self.settings = settings = _settings(root)
        self._layouts = [root / "layouts", *(root / "themes" / it / "layouts" for it in list_of(settings, "theme"))]
        hooks = (file for folder in self._layouts for file in folder.glob("**/render-link*"))
        if any(hooks) or setting(settings, "markup.goldmark.renderHooks.link"):  # else a link to a file is broken
            self.styles = {**self.styles, "file": FILE_LINK}
        self.url = valid_url(text_of(settings, "baseURL"))
        self._languages = {code.lower(): it for code, it in table_of(settings, "languages").items()}
        self._default = word_of(settings, "defaultContentLanguage") or "en"
        folders = {self.content_folder(text_of(settings, "contentDir") or "content"): self._default}
        mounts = setting(settings, "module.mounts")
        for mount in mounts if isinstance(mounts, list) else ():
            if text_of(mount, "target") == "content":
                folders[(root / text_of(mount, "source")).resolve()] = word_of(mount, "lang") or self._default
        folders |= {
            (root / it).resolve(): code
            for code, table in self._languages.items()
            if (it := text_of(table, "contentDir"))
        }
        self._folders = folders  # of content, each with its language

    @classmethod
    def is_root(cls, folder: Path) -> bool:
        """Zola's settings may be in config.toml too, where the site's URL is `base_url`."""
        older = (read_settings(folder / f"config.{it}") for it in _FORMATS)
        return super().is_root(folder) or (exists(folder / "content") and any(text_of(it, "baseURL") for it in older))

    def contains(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._folders))

    def _content(self, path: Path) -> Path:
        return next(folder for folder in path.parents if folder in self._folders)

    def _place(self, path: Path) -> tuple[tuple[str, ...], str]:
        """The page's folders within the content, and its name without language and suffix."""
        stem = Path(path.stem)
        name = stem.stem if stem.suffix[1:].lower() in self._languages else path.stem
        return path.parent.relative_to(self._content(path)).parts, name

    def edition(self, path: Path) -> str:
        code = Path(path.stem).suffix[1:].lower()
        return code if code in self._languages else self._folders[self._content(path)]

    def leaves_out(self, path: Path) -> bool:
        """All but the index of a leaf bundle are only its resources."""
        (folders, name), language = self._place(path), self.edition(path)
        bundles = path.parents[name == "index" : len(folders)]
        return (
            path.suffix not in self.suffixes
            or any(
                exists(folder / index)
                for folder in bundles
                for index in ("index.md", f"index.{language}.md", "index.html")
            )
            or any(matches(pattern, path.as_posix()) for pattern in list_of(self.settings, "ignoreFiles"))
            or language in list_of(self.settings, "disableLanguages")
            or word_of(self._languages.get(language), "disabled") in YES
            or (name == "_index" and ("section" if folders else "home") in list_of(self.settings, "disableKinds"))
        )

    def address(self, path: Path) -> str | None:
        fields, language, (folders, name) = self.fields(path), self.edition(path), self._place(path)
        settings = merged(self.settings, table_of(self._languages, language))
        is_section = name == "_index"
        if name in ("index", "_index"):
            folders, name = folders[:-1], "".join(folders[-1:])
        section = (*folders, name)[0] if is_section else "".join(folders[:1])
        has_prefix = language != self._default or word_of(settings, "defaultContentLanguageInSubdir") in YES
        prefix = f"/{language}" if has_prefix and self._languages else ""
        if url := text_of(fields, "url"):
            given = _expanded(url if url.startswith("/") else f"{prefix}/{url}", fields, folders, name)
            return given and (given if Path(given).suffix else as_folder(given))
        kinds = ("section.",) if is_section else ("page.", "")
        pattern = next(filter(None, (text_of(settings, f"permalinks.{it}{section or '/'}") for it in kinds)), "")
        own = name if is_section else text_of(fields, "slug") or name
        address = _expanded(pattern, fields, folders, name) if pattern else "/".join([*folders, own])
        if address is None or (not pattern and ":filename" in str(setting(settings, "frontmatter"))):
            return None
        is_ugly = YES & {word_of(settings, "uglyURLs"), word_of(settings, f"uglyURLs.{section}")}
        if (is_ugly and is_section) or (not pattern and re.search(r"[\s-]\s|\s[^\w\s]", "/".join([*folders, name]))):
            return None  # Hugo's versions differ on these
        address = as_folder(prefix, _urlized(address, settings))
        return f"{address[:-1]}.html" if is_ugly else address

    def redirects(self, path: Path) -> list[str]:
        folder = posixpath.dirname((self.address(path) or "/").rstrip("/")) or "/"
        return [posixpath.normpath(posixpath.join(folder, it)) for it in list_of(self.fields(path), "aliases")]

    def holds_prose(self, container: str) -> bool:
        """A shortcode's template shows what becomes of its body."""
        kind, _, name = container.partition(" ")
        if kind not in ("{{<", "{{%"):
            return super().holds_prose(container)
        templates = (it / folder / f"{name}.html" for it in self._layouts for folder in ("_shortcodes", "shortcodes"))
        rendered = r"\.Inner\w*[^{}]*markdownify|(?:markdownify|RenderString)[^{}]*\.Inner|\.Inner\w*[^{}]*RenderString"
        passed_on = r"|(?:\A|\n[ \t]*\n)\{\{\s*\.Inner\w*\s*\}\}" if kind == "{{%" else ""
        usual_name = "" if container == "{{< tab" else name  # in some themes that holds code
        return shortcode_holds_prose(usual_name, templates, rendered + passed_on)

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        if style not in ("ref", "relref"):
            return super().href(style, source, target, section)
        folders, name = self._place(target)
        page = "/".join(["", *folders, name + target.suffix]) + (f"#{section.id}" if section.id else "")
        return None if re.search(r'["\\{}`]|#.*#', page) or "#" in name else f'{{{{< {style} "{page}" >}}}}'

    def heading_ids(self, headings: Sequence[MarkdownHeading]) -> Iterable[str]:
        parser = setting(self.settings, "markup.goldmark.parser")
        kind = word_of(parser, "autoIDType") or word_of(parser, "autoHeadingIDType")
        is_off = word_of(parser, "autoHeadingID") in NO
        own = [it.own_id if it.attributes.startswith("{") else "" for it in headings]
        made = unique_ids(_slug(it.text, kind) for it, own_id in zip(headings, own, strict=True) if not own_id)
        ids = [own_id or next(made) for own_id in own]
        is_unsure = [is_off or _depends_on_version(it, kind) for it in headings]
        return [
            own_id or ("" if unsure or it in own else it)
            for own_id, it, unsure in zip(own, ids, is_unsure, strict=True)
        ]


def _settings(root: Path) -> dict[str, object]:
    files = [root / f"{name}.{it}" for name in ("hugo", "config") for it in _FORMATS]
    settings = next(filter(None, map(read_settings, files)), {})
    for path in (path for folder in ("_default", "production") for path in sorted(root.glob(f"config/{folder}/*.*"))):
        table = read_settings(path)
        for key in reversed(path.stem.split(".")):  # as in languages.de.toml
            table = table if key in ("hugo", "config") or key in table else {key: table}
        settings = merged(settings, table)
    return settings


def _expanded(pattern: str, fields: Fields, folders: tuple[str, ...], name: str) -> str | None:
    """A permalink pattern with its tokens filled in. None if one of them isn't known."""
    slug, title = text_of(fields, "slug"), text_of(fields, "title").replace("/", "-")
    values = {"section": "".join(folders[:1]), "sections": "/".join(folders), "title": title, "slug": slug or title}
    values |= {"filename": name, "contentbasename": name}
    values |= {"slugorfilename": slug or name, "slugorcontentbasename": slug or name}
    if date := date_of(fields, "date", "publishdate", "pubdate", "published", "lastmod") or date_in(name):
        values |= {token: date.strftime(code) for token, code in _DATE_CODES.items()}
    tokens = re.findall(r":(\w+\[?)", pattern)
    if not all(map(values.get, tokens)):
        return None
    return re.sub(r":(\w+)", lambda token: values[token[1]].replace("+", " "), pattern)


def _urlized(address: str, settings: Fields) -> str:
    address = re.sub(r"-?\s+-?\s*", "-", only(address, ("L", "M", "Nd"), " ./\\_#+~-@").strip())
    if word_of(settings, "removePathAccents") in YES:
        address = _without_accents(address)
    return address if word_of(settings, "disablePathToLower") in YES else address.lower()


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", only(unicodedata.normalize("NFD", text), tuple("LNPSZC")))


def _depends_on_version(heading: MarkdownHeading, kind: str) -> bool:
    """Hugo once made an id from a heading's source, and now makes it from the text, in which -- is a dash."""
    return "--" in re.sub("`[^`]*`", "", heading.source) or _slug(heading.source, kind) != _slug(heading.text, kind)


def _slug(text: str, kind: str) -> str:
    text = lower_each(text.replace("İ", "i")).strip()
    if kind == "blackfriday":
        return "-".join(re.findall(r"[^\W_]+", text))
    if kind == "github-ascii":
        text = _without_accents(text).encode("ascii", "ignore").decode()
    return only(text, ("L", "Nd"), "_- ").replace(" ", "-")
