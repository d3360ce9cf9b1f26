"""Compares the ids that linkscent expects for headings with those that the real generators give them.

    python benchmarks/section_ids.py [FOLDER...]

The headings are seeded random mixes of scripts, symbols and markup, and a sample of those in the folders' Markdown.
It needs `mkdocs`, `hugo`, `jekyll`, and `npm install --prefix tests/sites`. An id that can't be told is "unknown".
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from linkscent.linker.sites.files import read_text
from linkscent.linker.sites.recognition import SiteFinder
from linkscent.parse.markdown import markdown_headings

PIECES = [
    "a", "Setup", "setup", "1", "2.0", "C++", "C#", "a_b", "a.b", "--", "---", "...", "&amp;", "&copy;", "\\*", "“x”",
    *"_-&/:?!()'\"+%@.,;=~\u2019\u2013—…©²½→🦉ÉßİǅﬁŁⅣ", "✔️", "ΟΔΟΣ", "Совы", "उल्लू", "นกฮูก", "بُومة", "猫头鹰",
    "フクロウ", "부엉이", "`a_b()`", "`<T>`", "`--x`", "**b**", "*i*", "_u_", "~~s~~", "<b>h</b>",
    "[l](https://a.example/)",
]  # fmt: skip
PAGES, PER_PAGE = 60, 25
MKDOCS = "site_name: A\ntheme: {name: null, custom_dir: theme}\nplugins: []\nmarkdown_extensions: [attr_list, %s]"
UNICODE = "toc: {slugify: !!python/name:markdown.extensions.toc.slugify_unicode }"
PYMDOWN = "toc: {slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}}"
HUGO = 'baseURL = "/"\n[markup.goldmark.parser]\nautoHeadingIDType = "%s"'
BUILDS = {
    "mkdocs.yml": ("docs", "mkdocs build -q -d out", [MKDOCS % it for it in ("toc", UNICODE, PYMDOWN)]),
    "hugo.toml": ("content", "hugo -d out", [HUGO % it for it in ("github", "github-ascii", "blackfriday")]),
    "_config.yml": (
        ".",
        "jekyll build -d out",
        ["permalink: pretty", "permalink: pretty\nkramdown: {input: kramdown}"],
    ),
    "docusaurus.config.js": ("docs", "", [""]),
}
TEMPLATES = {"theme/main.html": "{{ page.content }}", "layouts/_default/single.html": "{{ .Content }}"}


def headings(folders):
    draw = random.Random(0)
    real = [
        it
        for folder in folders
        for file in sorted(Path(folder).rglob("*.md"))
        for it in markdown_headings(read_text(file))
    ]
    sources = sorted({it.source for it in real if not re.search(r"[{}\n]|<(?![^`]*`)|\]\((?!http)", it.source)} - {""})
    found = draw.sample(sources, min(len(sources), PAGES * PER_PAGE // 2))
    while len(found) < PAGES * PER_PAGE:
        found.append(draw.choice([" ", " ", ""]).join(draw.choices(PIECES, k=draw.randint(1, 4))))
    return found


def built_pages(root, command, files):
    if command:
        subprocess.run(command.split(), cwd=root, check=True, capture_output=True)
        return [(root / "out" / file.stem / "index.html").read_text("utf-8") for file in files]
    script = Path(__file__).parents[1] / "tests/sites/render_mdx.mjs"
    return json.loads(subprocess.check_output(["node", script, *files]))


def compare(root, name, settings, sources):
    content, command, _ = BUILDS[name]
    pages = {f"{content}/p{page}.md": sources[page * PER_PAGE :][:PER_PAGE] for page in range(PAGES)}
    front = "---\ntitle: A\n---\n" if command else ""
    texts = {path: front + "".join(f"## {it}\n\n" for it in listed) for path, listed in pages.items()}
    for path, text in {name: settings, **TEMPLATES, **texts}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, "utf-8")
    files = [root / path for path in pages]
    site, right, unknown, wrong = SiteFinder(files).site_of(files[0]), 0, 0, []
    for file, html in zip(files, built_pages(root, command, files), strict=True):
        found = markdown_headings(read_text(file))
        for heading, own, node in zip(found, site.section_ids(found), LexborHTMLParser(html).css("h2"), strict=True):
            unknown += not own
            right += bool(own) and own == node.id
            wrong += [f"  {heading.source!r}: {own!r}, not {node.id!r}"] if own and own != node.id else []
    print(
        f"{site.name} {settings.splitlines()[-1:]}: {right} right, {unknown} unknown, {len(wrong)} wrong",
        *wrong,
        sep="\n",
    )


if __name__ == "__main__":
    sources = headings(sys.argv[1:])
    for name, (_, _, variants) in BUILDS.items():
        for settings in variants:
            with tempfile.TemporaryDirectory() as folder:
                compare(Path(folder).resolve(), name, settings, sources)
