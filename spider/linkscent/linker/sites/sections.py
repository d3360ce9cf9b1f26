"""The sections of a source file, with the ids that its site gives them."""

import re
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from linkscent.linker.sites.files import MARKDOWN_SUFFIXES, read_text
from linkscent.linker.sites.plain import WHOLE_PAGE, PlainSite, Section
from linkscent.parse.markdown import markdown_headings

# An id in HTML, or on something other than a heading.
_ANCHOR = re.compile(r"""<\w[^<>]{0,200}?\s(?:id|name)=["']([^"'<>]+)["']|\{:?[ ]?#([\w.:-]+)[ }]""")


def find_section(site: PlainSite, path: Path, fragment: str) -> Section:
    """The section that a link's fragment means in the file as it is now. If there is none, it is the whole page."""
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return WHOLE_PAGE
    sections, fragment = _sections(site, path, stat.st_mtime_ns, stat.st_size), unquote(fragment)
    names = fragment, _letters(fragment), _letters(fragment.rpartition("#")[2])
    return next((sections[name] for name in names if name in sections), WHOLE_PAGE)


@lru_cache(maxsize=2**12)
def _sections(site: PlainSite, path: Path, *version: int) -> dict[str, Section]:
    """By the site's ids, a stored page's, and headings under their parents; and then by the letters of these."""
    text = read_text(path)
    suffix = path.suffix.lower()
    headings = markdown_headings(text, mdx=suffix == ".mdx") if suffix in MARKDOWN_SUFFIXES else []
    seen, above, found = set(), dict[int, str](), []
    for heading, made in zip(headings, site.section_ids(headings), strict=True):
        above = {level: title for level, title in above.items() if level < heading.level}
        parents = tuple(title for level, title in above.items() if level > 1 and heading.text.casefold() in seen)
        seen.add(heading.text.casefold())
        above[heading.level] = heading.text
        found.append((heading.fragment, Section(made, heading.text, parents) if made else WHOLE_PAGE))
    own_ids = {heading.own_id for heading in headings}
    anchors = [name for groups in _ANCHOR.findall(text) if (name := "".join(groups)) not in own_ids]
    named = [*((it.id, it) for _, it in found), *found, *((name, Section(name)) for name in anchors)]
    named += [("".join([*it.parents[first:], it.heading]), it) for _, it in found for first in (0, -1) if it.parents]
    named += [(_letters(name), section) for name, section in named]
    return dict(reversed(named)) | {"": WHOLE_PAGE}


def _letters(fragment: str) -> str:
    return re.sub(r"[\W_]", "", fragment).casefold()
