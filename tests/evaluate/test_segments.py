import asyncio

import pytest

from helpers import BIRDS, BREAD, TRAINS, write_notes
from linkscent import api
from linkscent.evaluate.segments import errors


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


def test_a_corpus_with_nothing_to_compare_with_is_refused(tmp_path):
    with pytest.raises(api.SourceError, match="nothing to compare with"):
        asyncio.run(api.evaluate_segments(write_notes(tmp_path)))
