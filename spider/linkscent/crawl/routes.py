"""Some apps name their pages after `#/` or `#!/`. Such a route is part of the page's URL, unlike other fragments."""

import re
from dataclasses import replace
from urllib.parse import unquote

from linkscent.core.records import Document, Link
from linkscent.core.urls import is_route, route_of, with_route, without_route

_LAST_PARAMETER = re.compile(r"[?&]([\w-]+)=([^?&#]*)$")


def with_routes(document: Document, is_rendered: bool) -> Document:
    """The document with routes in its links' URLs.

    In a page that needed no scripts, links to itself stay fragments, as those to the slides of a talk do.
    """
    address, directives = without_route(document.url), document.directives
    routed = {link for link in document.links if is_route(link.fragment) and (is_rendered or link.url != address)}
    if not routed and address == document.url:
        return document
    sections = _section_parameters(document)
    links = tuple(
        _to_route(link, sections if link.url == address else set()) if link in routed else link
        for link in document.links
    )
    if route := route_of(document.url):
        page = _to_route(Link(address, route[1:], "", None), sections).url
        # Every route has its shell's canonical URL.
        directives = directives._replace(canonical="", moved_to="" if page == document.url else page)
    return replace(document, links=links, directives=directives)


def _section_parameters(document: Document) -> set[str]:
    """Those that name a section and not a page, as `id` does in `#/page?id=section` if a heading has that id."""
    ids = {heading.fragment for heading in document.headings if heading.fragment}
    own = route_of(document.url).partition("?")[0].lstrip("#!") or "/"
    to_itself = (link.fragment for link in document.links if link.fragment.lstrip("!").startswith(f"{own}?"))
    return {last[1] for last in map(_LAST_PARAMETER.search, to_itself) if last and unquote(last[2]) in ids}


def _to_route(link: Link, sections: set[str]) -> Link:
    route, _, section = link.fragment.partition("#")
    if (last := _LAST_PARAMETER.search(route)) and last[1] in sections:
        route, section = route[: last.start()], last[2]
    return link._replace(url=with_route(link.url, route), fragment=section)
