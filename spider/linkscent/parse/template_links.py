"""Links whose address is a template, as `[a]({{< ref "b.md" >}})` is. A parser takes these for text unless masked."""

import re
from html import escape
from urllib.parse import quote, unquote

_ACTION = r"\{\{[^{}\n]{1,300}\}\}|\{%[^{}\n]{1,300}%\}"
TEMPLATE_ADDRESS = rf"""(?:{_ACTION})(?:{_ACTION}|[^\s()"'<>{{}}]){{0,500}}+"""
_DESTINATION = re.compile(rf"""(\]\([ ]?|\]:[ \t]{{0,9}}|href=["'])({TEMPLATE_ADDRESS}|\[\[[^\[\]\n]{{3,300}}\]\])""")
_QUOTED = r"""["'`]([^"`]+?)["'`]"""
_URL_FILTER = r"\s*\|\s*(?:(?:relative|absolute)_url|prepend:\s*site\.(?:base)?url)"
# What each action stands for, with its one group in place of {}.
_MEANINGS = {
    re.compile(pattern): meaning
    for pattern, meaning in {
        rf"\{{\{{[<%]\s*(?:rel)?ref\s(?:\s*(?:.*\bpath=)?){_QUOTED}(?:\s.*|\s*[>%])\}}\}}": "{}",  # Hugo
        r"\{\{[<%]\s*(?:rel)?ref\s+([^\s\"`=]+)\s*[>%]\}\}": "{}",
        r"\{%-?\s*post_url\s+/?(\S.*?)\s*-?%\}": "{}.md",  # Jekyll
        r"\{%-?\s*link\s+/?(\S.*?)\s*-?%\}": "/{}",
        rf"\{{\{{-?\s*{_QUOTED}(?:{_URL_FILTER})+\s*-?\}}\}}": "/{}",
        r"\{\{-?\s*site\.(?:baseurl|url|github\.url)()\s*-?\}\}": "/",
    }.items()
}
_MASK_IN_HTML = re.compile(r"""(href=["'])?(\ue000[\ue001-\ue1ff]+|%EE%80%80(?:%EE%8[0-7]%[89AB][0-9A-F])+)""")


def plain_address(written: str) -> str | None:
    """The path or URL that a template, or Logseq's `[[Page]]`, stands for. None if it can't be told."""
    if written.startswith("[["):
        return quote(f"{written[2:-2].strip()}.md")
    pieces = re.split(f"({_ACTION})", written)
    for number in range(1, len(pieces), 2):
        known = ((match, it) for pattern, it in _MEANINGS.items() if (match := pattern.fullmatch(pieces[number])))
        if not (found := next(known, None)):
            return None
        pieces[number] = found[1].format(quote(found[0][1], safe="/#%"))
    return re.sub("(?<!:)//+", "/", "".join(pieces))


class TemplateLinks:
    """`masked` is the source with each such address replaced by as many private-use characters, so offsets hold."""

    def __init__(self, source: str) -> None:
        self._found: dict[str, tuple[str, str]] = {}  # for each mask, the address as written and as a plain one
        self.masked = _DESTINATION.sub(self._mask, source)

    def _mask(self, found: re.Match[str]) -> str:
        if (plain := plain_address(found[2])) is None:
            return found[0]
        number = "".join(chr(0xE100 + byte) for byte in len(self._found).to_bytes(3))
        mask = f"\ue000{number}".ljust(len(found[2]), "\ue001")
        self._found[mask] = found[2], plain
        return found[1] + mask

    def href(self, href: str) -> str:
        """The plain address, if this href from `masked` is a mask."""
        return self._found.get(unquote(href), ("", href))[1]

    def unmask(self, html: str) -> str:
        """Give the links of HTML made from `masked` their plain addresses. Elsewhere, as in code, the text returns."""

        def restore(mask: re.Match[str]) -> str:
            if not (found := self._found.get(unquote(mask[2]))):
                return mask[0]
            return mask[1] + escape(found[1]) if mask[1] else escape(found[0])

        return _MASK_IN_HTML.sub(restore, html) if self._found else html
