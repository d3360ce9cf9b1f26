"""Sites that were linked in place are built by their real generators.

Each is built once. So that one build shows the text before and after, the unlinked page is added to it as a copy.
"""

import asyncio
import importlib.util
import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from selectolax.lexbor import LexborHTMLParser

from helpers import invoke, write_notes
from linkscent.linker.sites.files import read_text
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sites.plain import WHOLE_PAGE, Section
from linkscent.parse.markdown import markdown_headings
from linkscent.store import Store

# Every generator's id for these must be known. The odd ones may be passed over, but must not be wrong.
HEADINGS = [
    "Pellets & droppings", "Setup", "Setup", "Setup", "What's new in 2.0?", "The `ring_size()` call", "Café crème",
    "**Bold** and *thin*", "3. Third step", "Совы и мыши", "उल्लू का घोंसला", "フクロウの巣", "Roosts {#own-id}",
    "A - b / c",
]  # fmt: skip
ODD_HEADINGS = ["Setup 1", "A [link](https://a.example/)", "a -- b...", "🦉 Owls", "!?", "A &amp; <b>b</b>", "_a_ b"]
OWL = "The barn owl is a pale bird.\n\n" + "".join(f"## {it}\n\nWords.\n\n" for it in HEADINGS + ODD_HEADINGS)
TITLES = ["Field vole", "Nest box", "Hedge laying", "Tawny owl", "Winter survey"]
WALK = 'We saw a barn owl catch a field vole, near the secret roost ("nest box").\n\n{}\n'


def page(title, fields="", text=None):
    return f"---\ntitle: {title}\n{fields}\n---\n{text or f'Notes on the {title.lower()}, as kept by our group.'}\n"


MKDOCS = {
    "mkdocs.yml": """site_name: Owls
site_url: https://owls.example/guide/
theme: {name: null, custom_dir: theme}
plugins: []
draft_docs: secret.md
validation: {anchors: warn, unrecognized_links: warn}
markdown_extensions: [admonition, attr_list, md_in_html, pymdownx.details, pymdownx.tabbed, pymdownx.superfences]
""",
    "theme/main.html": "{{ page.content }}",
    "README.md": page("Secret roost"),
    "docs/birds/owl.md": page("Barn owl", text=OWL),
    "docs/Field vole (1).md": page("Field vole"),
    "docs/boxes/README.md": page("Nest box"),
    "docs/hedge.md": page("Hedge laying"),
    "docs/birds/index.md": page("Tawny owl"),
    "docs/survey.md": page("Winter survey"),
    "docs/secret.md": page("Secret roost"),
    "docs/walk.md": page("A walk", text=WALK.format(
        '<div>\n\nA raw nest box.\n\n</div>\n\n!!! note "A nest box"\n\n    ```\n    a nest box\n    ```\n\n'
        '        an indented nest box\n\n    Put up a nest box.\n\n=== "One"\n\n'
        '    ??? tip\n        Try hedge laying.\n\n'
        '=== "Two"\n\n    - A tawny owl called.\n\n<div markdown>\n\nJoin the winter survey.\n\n</div>'
    )),
}  # fmt: skip
HUGO = {
    "hugo.toml": """baseURL = "https://owls.example/guide/"
disableKinds = ["taxonomy", "term", "RSS", "sitemap"]
ignoreFiles = ['ignored\\.md$']
[security]
allowContent = [".*"]
[permalinks]
posts = "/:year/:month/:slug/"
[languages.en]
weight = 1
[languages.de]
weight = 2
""",
    "layouts/_default/single.html": "{{ .Content }}",
    "layouts/_default/list.html": "{{ .Content }}",
    "layouts/shortcodes/note.html": "<aside>{{ .Inner | markdownify }}</aside>",
    "layouts/shortcodes/tab.html": "{{ .Inner }}",
    "layouts/shortcodes/plain.html": "<div>{{ .Inner }}</div>",
    "content/posts/2024-01-05-owl.md": page("Barn owl", "slug: pale-hunter\ndate: 2024-01-05", OWL),
    "content/posts/2024-01-05-owl.de.md": page("Barn owl", "slug: schleiereule\ndate: 2024-01-05"),
    "content/posts/vole.md": page("Field vole", "date: 2023-12-31T23:30:00-08:00"),
    "content/posts/odd.md": page("\"What's C++ & Café - 2.0?\"", "date: 2023-01-01"),
    "content/Our Gear/Nest Box/index.md": page("Nest box"),
    "content/Our Gear/Nest Box/part.md": page("Secret roost"),
    "content/hedges/_index.md": page("Hedge laying"),
    "content/tawny.md": page("Tawny owl", "url: /Birds/tawny.html"),
    "content/survey.html": page("Winter survey"),
    "content/secret.md": page("Secret roost", "draft: true"),
    "content/ignored.md": page("Secret roost"),
    "content/german.de.md": page("Secret roost"),
    "content/walk.md": page("A walk", text=WALK.format(
        "{{< plain >}}\nA raw nest box.\n{{< /plain >}}\n\n{{< note >}}\nPut up a nest box.\n{{< /note >}}\n\n"
        "{{% tab %}}\nTry hedge laying.\n{{% /tab %}}\n\n| a |\n|---|\n| A tawny owl called. |\n\n"
        "> Join the winter survey."
    )),
}  # fmt: skip
JEKYLL = {
    "_config.yml": """url: https://owls.example
baseurl: /guide
permalink: pretty
exclude: [private]
collections: {gear: {output: true}, people: {output: false}}
defaults: [{scope: {path: notes}, values: {permalink: "/n/:basename.html"}}]
""",
    "Gemfile.lock": "GEM\n  specs:\n    jekyll (4.3.1)\n",
    "_posts/2024-01-05-owl.md": page("Barn owl", "categories: [Birds, night]", OWL),
    "mammals/_posts/2023-1-2-Field vole.markdown": page("Field vole"),
    "_gear/boxes/nest.md": page("Nest box"),
    "hedges/index.md": page("Hedge laying"),
    "tawny.html": page("Tawny owl", "permalink: /birds/tawny"),
    "notes/survey.md": page("Winter survey"),
    "_drafts/secret.md": page("Secret roost"),
    "_people/secret.md": page("Secret roost"),
    "private/secret.md": page("Secret roost"),
    "bare.md": "# Secret roost\n\nIt has no front matter.\n",
    "walk.md": page("A walk", text=WALK.format(
        '<div>\n\nA raw nest box.\n\n</div>\n\n<div markdown="1">\n\nPut up a nest box.\n\n</div>\n\n'
        "> Try hedge laying.\n{: .note }\n\n| a |\n|---|\n| A tawny owl called. |\n\nJoin the winter survey."
    )),
}  # fmt: skip
GENERATORS = {
    "mkdocs": (MKDOCS, "docs", [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir"]),
    "hugo": (HUGO, "content", ["hugo", "--destination"]),
    "jekyll": (JEKYLL, ".", ["jekyll", "build", "--strict_front_matter", "--destination"]),
}


def link_in_place(folder, db):
    with chdir(folder):
        result = invoke("link", ".", "--in-place", "--threshold", "0.05", "--db", db)
    assert result.exit_code == 0, result.output


async def lookup_of(db):
    async with Store(db) as store:
        return await PageLookup.load(store)


def run(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built(output, address):
    """The page at this path of the site, as a static server finds it."""
    path = output / unquote(address).strip("/")
    files = [it for it in (path, path / "index.html", path.with_name(f"{path.name}.html")) if it.is_file()]
    assert files, f"nothing is published at {address}"
    return LexborHTMLParser(files[0].read_text("utf-8"))


def targets(output, address):
    """For each link on a page, its words and the address that it leads to, which must be there."""
    found = []
    for link in built(output, address).css("a"):
        url = urlsplit(urljoin(f"https://owls.example/guide{address}", link.attributes["href"]))
        assert (url.netloc, url.path[:7]) == ("owls.example", "/guide/")
        ids = {node.id for node in built(output, url.path[6:]).css("[id]")}
        assert not url.fragment or unquote(url.fragment) in ids
        found.append((link.text(), unquote(url.path[6:]).removesuffix("index.html")))
    return found


@pytest.mark.parametrize("name", GENERATORS)
def test_a_linked_site_builds_with_the_same_text_and_no_broken_link(name, tmp_path, db, needs_program):
    files, content, command = GENERATORS[name]
    needs_program(name, importlib.util.find_spec(name) if name == "mkdocs" else shutil.which(name))
    root, output = write_notes(tmp_path / "site", files), tmp_path / "built"
    walk = root / content / "walk.md"
    before = walk.read_text("utf-8")
    link_in_place(walk.parent, db)
    lookup = asyncio.run(lookup_of(db))
    site = lookup.site_of(walk)
    titled = {site.fields(path).get("title"): path for path in lookup.members[site].values() if ".de." not in path.name}
    del titled["Secret roost"]
    owl = titled["Barn owl"]
    ids = list(site.section_ids(markdown_headings(read_text(owl))))
    # The linker chose some links in one style. These are all that it could choose, in every style.
    places = [(title, path, WHOLE_PAGE) for title, path in titled.items() if title in TITLES]
    places += [("Barn owl", owl, Section(it)) for it in ids if it]
    written = [(title, site.href(style, walk, *place)) for style in site.styles for title, *place in places]
    every = "\n\n".join(f"[{title}]({href})" for title, href in written if href)
    write_notes(walk.parent, {"before.md": before, "every.md": page("Every", text=every)})
    run([*command, output], root)

    assert built(output, "/walk/").text() == built(output, "/before/").text()
    addresses = {title.lower(): site.address(path) for title, path in titled.items()}
    added = targets(output, "/walk/")
    assert {(title.lower(), addresses[title.lower()]) for title in ["Barn owl", *TITLES]} <= set(added)
    assert {address for _, address in added} <= set(addresses.values())
    assert [(it, addresses[it.lower()]) for it, href in written if href] == targets(output, "/every/")
    assert all(built(output, address) for address in addresses.values())
    real_ids = [heading.id for heading in built(output, addresses["barn owl"]).css("h2")]
    assert ids[: len(HEADINGS)] == real_ids[: len(HEADINGS)]
    assert all(own in ("", real) for own, real in zip(ids, real_ids, strict=True))


MDX = {
    "docusaurus.config.js": "export default {url: 'https://owls.example', baseUrl: '/'}",
    "docs/birds/01-owl.mdx": page("Barn owl", text=OWL.replace("{#own-id}", "{/* #own-id */}")),
    **{f"docs/{title}.mdx": page(title) for title in TITLES},
    "docs/_secret.mdx": page("Secret roost"),
    "docs/walk.mdx": "export const kit = 'a nest box';\n\n" + WALK.format(
        "<Code>a nest box</Code> {'a nest box'} {kit}\n\n<Tabs>\n  <TabItem label=\"A nest box\">\n"
        "    Put up a nest box.\n  </TabItem>\n\n    <TabItem>Try hedge laying.</TabItem>\n</Tabs>\n\n"
        ":::tip[A tawny owl]\nA tawny owl called.\n:::\n\n<Callout>\n\n    Join the winter survey.\n\n</Callout>"
    ),
}  # fmt: skip


def test_linked_mdx_compiles_to_the_same_text(tmp_path, db, packages):
    walk = write_notes(tmp_path / "site", MDX) / "docs" / "walk.mdx"
    before = shutil.copy(walk, tmp_path)
    link_in_place(walk.parent, db)
    (tmp_path / "headings.mdx").write_text(OWL.replace("{#own-id}", ""), "utf-8")
    script = Path(packages).parent / "render_mdx.mjs"
    pages = json.loads(run(["node", script, before, walk, "headings.mdx"], tmp_path))
    old, new, headings = map(LexborHTMLParser, pages)
    assert new.text() == old.text()
    links = {link.text(): unquote(urlsplit(link.attributes["href"]).path) for link in new.css("a")}
    assert links.items() >= {"barn owl": "birds/01-owl.mdx", **{it.lower(): f"{it}.mdx" for it in TITLES}}.items()
    assert "_secret.mdx" not in links.values()
    assert not new.css("[data-component=Code] a")
    owl = walk.parent / "birds" / "01-owl.mdx"
    ids = asyncio.run(lookup_of(db)).site_of(owl).section_ids(markdown_headings(read_text(owl), mdx=True))
    assert list(ids) == [(node.id or "").replace("roosts", "own-id") for node in headings.css("h2")]
