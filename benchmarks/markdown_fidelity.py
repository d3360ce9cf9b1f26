"""How much of a page survives as Markdown, and how well a PDF's structure is read.

    markdown_fidelity.py pages PATH SELECTOR   PATH is a folder of HTML or a .jsonl.xz; SELECTOR picks the content
    markdown_fidelity.py pdf PDF HEADER HTML…  HEADER matches a running header; HTML is the same book's other edition

It uses only what earlier versions have too, so it measures whichever one is on PYTHONPATH.
"""

import io
import json
import lzma
import re
import sys
import time
import unicodedata
from collections import Counter
from pathlib import Path

import pypdfium2
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from linkscent.core.records import RawPage
from linkscent.parse.document import parse
from linkscent.parse.html_to_markdown import as_markdown

URL = "https://example.org/"
VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def letters(text):
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text))


def unspaced(text):
    return "".join(text.split())


def code(text):
    """Indents and blank lines within it count."""
    return "\n".join(line.rstrip() for line in text.replace("\xa0", " ").split("\n")).strip("\n")


def read_pages(path):
    if path.is_dir():
        return [file.read_text("utf-8") for file in sorted(path.rglob("*.html"))]
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line)["html"] for line in file]


def measure_pages(path, selector):
    held, total, seconds = Counter(), Counter(), 0
    pages = [html for html in read_pages(Path(path)) if LexborHTMLParser(html).css_first(selector)]
    for html in pages:
        start = time.process_time()
        markdown = as_markdown(RawPage(URL, html.encode()))
        seconds += time.process_time() - start
        source, shown = LexborHTMLParser(html).css_first(selector), LexborHTMLParser(VIEWER.render(markdown))
        formulas = [node.attributes.get("alt") or node.text() for node in source.css("span.math, div.math, img.math")]
        tex = unspaced(markdown).replace(r"\|", "|")  # as a table's row must escape it
        formulas = [re.sub(r"^(\(\d+\)[#¶]?)?\\[([]|\\[])]$", "", unspaced(it)).replace(r"\|", "|") for it in formulas]
        held["formulas"] += sum(formula in tex for formula in formulas)
        total["formulas"] += len(formulas)
        for name, wanted, found, form in (
            ("code blocks", "pre:not(pre pre)", "pre", code),
            ("table cells", "td:not(:has(.math)), th:not(:has(.math))", "td, th", letters),
        ):
            before = Counter(filter(None, (form(node.text()) for node in source.css(wanted))))
            held[name] += (before & Counter(form(node.text()) for node in shown.css(found))).total()
            total[name] += before.total()
        text = letters(shown.text())
        held["table cells, as any text"] += sum(count for cell, count in before.items() if cell in text)
        total["table cells, as any text"] += before.total()
    for name in total:
        print(f"{name}: {held[name]} of {total[name]}")
    print(f"{1000 * seconds / len(pages):.1f} ms a page")


def title(text):
    return letters(re.sub(r"^\s*((Chapter|Appendix)\s)?([\dA-Z]\d*(\.\d+)*\.?\s)?", "", text)).lower()


def without_outline(body):
    copy, out = pypdfium2.PdfDocument.new(), io.BytesIO()
    copy.import_pages(pypdfium2.PdfDocument(body))
    copy.save(out)
    return out.getvalue()


def measure_pdf(path, header, *editions):
    body, start = Path(path).read_bytes(), time.process_time()
    document = parse(RawPage(URL, body))
    print(f"{1000 * (time.process_time() - start) / len(pypdfium2.PdfDocument(body)):.1f} ms a page")
    print(f"running headers left: {len(re.findall(header, document.text))}")
    edition = LexborHTMLParser("".join(Path(file).read_text("utf-8", "replace") for file in editions))
    blocks = {letters(block) for block in document.text.split("\n\n")}
    paragraphs = [text for node in edition.css("p") if len(text := letters(node.text())) > 150]
    print(f"long paragraphs that are one block: {sum(text in blocks for text in paragraphs)} of {len(paragraphs)}")
    true = Counter(title(node.text()) for node in edition.css("h1, h2, h3, h4"))
    for name, read in (("outline", document), ("fonts", parse(RawPage(URL, without_outline(body))))):
        found = Counter(title(heading.text) for heading in read.headings)
        print(f"headings by {name}: {(true & found).total()} right of {found.total()} found and {true.total()} true")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    {"pages": measure_pages, "pdf": measure_pdf}[sys.argv[1]](*sys.argv[2:])
