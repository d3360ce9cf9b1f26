import pytest

from linkscent.core.records import RawPage
from linkscent.parse.document import parse
from linkscent.parse.html_to_markdown import as_markdown

FONTS = {"R": "Helvetica", "B": "Helvetica-Bold", "C": "Courier"}


def book(pages, outline=(), turned=False):
    """A page is a list of (font, size, x, y, text), and the outline a list of (title, page)."""
    fonts = " ".join(f"/{key} << /Type /Font /Subtype /Type1 /BaseFont /{name} >>" for key, name in FONTS.items())
    first_page = 4 + len(outline)
    kids = " ".join(f"{first_page + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "/Type /Catalog /Pages 2 0 R /Outlines 3 0 R",
        f"/Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 800 800] /Resources << /Font << {fonts} >> >>",
        "/First 4 0 R" if outline else "",
    ]
    for number, (title, page) in enumerate(outline, 5):
        following = f"/Next {number} 0 R" if number < first_page else ""
        objects.append(f"/Title ({title}) /Dest [{first_page + 2 * page} 0 R /Fit] {following}")
    objects = [f"<< {text} >>" for text in objects]
    for page in pages:
        drawn = " ".join(f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET" for font, size, x, y, text in page)
        drawn = "0 1 -1 0 800 0 cm " * turned + drawn
        objects.append(f"<< /Type /Page /Parent 2 0 R /Rotate {90 * turned} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return RawPage("https://a.example/a.pdf", f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n".encode())


def lines(y, *texts, x=72, font="R"):
    return [(font, 10, x, y - 12 * number, text) for number, text in enumerate(texts)]


def framed(number, header, body):
    return [*lines(770, f"{header} {number + 10}"), *body, *lines(40, "Owl Press"), *lines(40, f"- {number} -", x=300)]


PAGES = [
    [
        ("B", 18, 72, 700, "1 Hunting"),
        *lines(670, "A barn owl flies low over the rough grass-", "land, and its heart-shaped face, a heart-"),
        *lines(646, "shaped dish, gathers the sounds that are"),
    ],
    [
        *lines(700, "made by voles."),
        ("B", 13, 72, 670, "1.1 Counting"),
        *lines(650, "for owl in barn:", font="C"),
        *lines(638, "count[owl] += 1", x=96, font="C"),
    ],
    [*lines(700, "Pellets show *what* it ate.", "So do the bones."), *lines(660, "Ask first.")],
]
BOOK = [framed(number, ["Hunting", "Counting", "Diet"][number - 1], page) for number, page in enumerate(PAGES, 1)]
FIRST = "A barn owl flies low over the rough grassland, and its heart-shaped face, a heart-shaped dish, gathers"


@pytest.mark.parametrize("turned", [False, True])
def test_a_book_has_headings_paragraphs_and_code_and_no_running_headers(turned):
    assert as_markdown(book(BOOK, turned=turned)).split("\n\n") == [
        "# 1 Hunting",
        f"{FIRST} the sounds that are made by voles.",
        "## 1.1 Counting",
        "```\nfor owl in barn:\n    count[owl] += 1\n```",
        r"Pellets show \*what\* it ate. So do the bones.",
        "Ask first.",
    ]


def test_the_outline_names_the_headings_even_where_the_page_does_not():
    document = parse(book(BOOK, [("Hunting", 0), ("Page 2", 1), ("What owls eat", 2)]))
    assert [heading[:3] for heading in document.headings] == [
        (1, "1 Hunting", "page=1"),
        (1, "What owls eat", "page=3"),
    ]
    assert all(document.text.startswith(f"{heading.text}\n\n", heading.start) for heading in document.headings)
    assert document.title == "1 Hunting"


def test_rows_of_numbers_and_pages_that_are_all_alike_lose_nothing():
    rows = [[f"{page * 40 + row} owls" for row in range(6)] for page in range(4)]
    text = parse(book([lines(700, *page[:1]) + lines(660, *page[1:]) for page in rows])).text
    assert text.split("\n\n") == [row for page in rows for row in page]
    assert parse(book([lines(700, "Owls")] * 3)).text.split() == ["Owls"] * 3
