"""How many of a site's own links are resolved, and whether linkscent would write the same addresses.

    python benchmarks/site_links.py FOLDER...

A link counts if it leads to another page of the folder. An address is compared where a published one is written,
and a fragment wherever it leads into a Markdown file. Each folder's disagreements follow its row with `--show`.
"""

import argparse
import asyncio
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from linkscent.core.records import silent
from linkscent.core.urls import page_key
from linkscent.corpus.importer import load_sources
from linkscent.linker.sites.addresses import AddressWriter
from linkscent.linker.sites.files import MARKDOWN_SUFFIXES
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.store import Store


def comparisons(lookup, writer, link, target):
    """For each part of the link that can be compared: its kind, what the authors wrote, and what linkscent would."""
    site, path, written = lookup.sites[target], lookup.paths[target], urlsplit(link.href)
    if site.is_generated and written.path.startswith("/") and not written.path.endswith(MARKDOWN_SUFFIXES):
        base = urlsplit(site.url).path.rstrip("/")
        redirects = [page_key(base + it) for it in site.redirects(path)]
        own = page_key(base + (site.address(path) or "/?"))
        if page_key(written.path) == own or page_key(written.path) not in redirects:
            yield "addresses", page_key(written.path), own
    if link.fragment and path.suffix in MARKDOWN_SUFFIXES:
        section = writer.section(target, link.fragment)
        if site.is_generated:
            yield "sections", unquote(link.fragment), section.id
        else:  # a wiki link names a heading, so it is enough to find it
            yield "sections", link.fragment, section.id and link.fragment


async def measure(folder, show):
    with tempfile.TemporaryDirectory() as scratch:
        async with Store(Path(scratch, "site.db"), write=True) as store, store.transaction():
            await load_sources(store, [folder], None, silent)
            lookup = await PageLookup.load(store)
            documents = [document async for document in lookup.documents(store)]
    writer, counts, agreed, wrong = AddressWriter(lookup), Counter(), Counter(), Counter()
    site = max(lookup.members, key=lambda site: len(lookup.members[site]))
    for page, document in enumerate(documents):
        for link in document.links:
            if (target := lookup.page_at(link.url)) is None:
                is_internal = link.url.startswith("file:") or urlsplit(link.url).netloc == urlsplit(site.url).netloc
                wrong["unresolved", link.href or link.url] += is_internal
                continue
            counts["links"] += target != page
            for kind, written, own in comparisons(lookup, writer, link, target):
                counts[kind] += 1
                agreed[kind] += written == own
                wrong[kind, f"{lookup.paths[target].name}: {written} != {own}"] += written != own
    shares = ", ".join(f"{kind} {agreed[kind]} of {counts[kind]}" for kind in ("addresses", "sections"))
    print(f"{folder}: {site.name}, style {writer.house_style(site).styles[0]}, {counts['links']} links, {shares}")
    for (kind, what), count in sorted((+wrong).items()) if show else ():
        print(f"  {kind} {what} ({count})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        asyncio.run(measure(folder, arguments.show))
