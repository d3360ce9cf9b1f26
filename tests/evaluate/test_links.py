import asyncio

import pytest

from helpers import write_notes
from linkscent import api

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


def test_a_corpus_with_nothing_to_compare_with_is_refused(tmp_path):
    with pytest.raises(api.SourceError, match="nothing to compare with"):
        asyncio.run(api.evaluate_links(write_notes(tmp_path)))
