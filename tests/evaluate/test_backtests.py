import asyncio

import pytest

from helpers import BIRDS, BREAD, TRAINS, write_notes
from linkscent import api
from linkscent.evaluate.backtests import errors

NAMES = [
    f"{first} {last}"
    for first in ("Amber", "Basalt", "Cobalt", "Dune")
    for last in ("Project", "Harbour", "Treaty", "Engine")
]


@pytest.mark.parametrize("unlinked", [0, 7])
def test_linking_is_compared_with_the_authors_links(tmp_path, unlinked):
    """Each note names two others and links to one, so linking both is half right. One with no link isn't tested."""
    notes = {
        f"{name}.md": f"Topic{at} matters. We read about [[{NAMES[at - 5]}]] first. Later we met {NAMES[at - 7]} too."
        for at, name in enumerate(NAMES)
    }
    notes |= {f"{at}.txt": f"Nobody has linked {NAMES[at]} here." for at in range(unlinked)}
    result = asyncio.run(api.evaluate_links(write_notes(tmp_path, notes)))
    assert (result.pages, result.held_out, result.links) == (14 + unlinked, 2, 2)
    measured = {name: estimate.value for name, estimate in result.thresholds[0.3].items()}
    assert measured == pytest.approx({"precision": 0.5, "recall": 1, "f1": 2 / 3, "same_words": 1})


def test_segmenting_is_compared_with_the_headings(tmp_path):
    text = "".join(f"## Part\n\n{body} {body}\n\n{body}\n\n" for body in (BIRDS, TRAINS * 2, BREAD))
    result = asyncio.run(api.evaluate_segments(write_notes(tmp_path, {"a.md": text, "short.md": BIRDS})))
    assert result.documents == 1
    assert result.methods["linkscent"]["pk"].value == 0 < result.methods["no cuts"]["pk"].value


@pytest.mark.parametrize(
    ("found", "pk", "window_diff"),
    [([0, 4, 8], 0, 0), ([0], 0.4, 0.4), ([0, 5, 8], 0.2, 0.2), ([0, 4, 5, 8], 0.1, 0.2)],
)
def test_pk_and_window_diff(found, pk, window_diff):
    assert errors(12, [0, 4, 8], found) == pytest.approx({"pk": pk, "window_diff": window_diff})


@pytest.mark.parametrize("evaluate", [api.evaluate_links, api.evaluate_segments])
def test_a_corpus_with_nothing_to_compare_with_is_refused(tmp_path, evaluate):
    with pytest.raises(api.SourceError, match="nothing to compare with"):
        asyncio.run(evaluate(write_notes(tmp_path)))
