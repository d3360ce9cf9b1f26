import random
import textwrap
from itertools import pairwise

import pytest

from helpers import BIRDS, BREAD, TRAINS, invoke, rows
from linkscent.api import Draft, DraftError, segment
from linkscent.text.passages import whole_sentences

SUBRIP = """1
00:00:01,000 --> 00:00:03,000
ANN: <i>Owls</i> hunt [laughs]
at night.

2
00:00:03,000 --> 00:00:04,500
{\\an8}In 1984 too.

3
01:00:05,000 --> 01:00:06,250
BOB: Mice & voles.
"""
WEBVTT = """WEBVTT - owls

NOTE by hand

intro
00:01.000 --> 00:03.000 align:start
<v.loud ANN>Owls hunt
at night.</v>

NOTE
not spoken

00:03.000 --> 00:04.500
<v ANN>In 1984 too.

01:00:05.000 --> 01:00:06.250
<v BOB>Mice &amp; voles.
"""
SAVED = {
    "as it is": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "converted twice": lambda text: text.replace("\n", "\r\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "padded": lambda text: ("\n" + text.replace("\n", " \n").replace("\n \n", "\n\n\n")).encode(),
}


def clock(seconds):
    return f"00:{seconds // 60:02}:{seconds % 60:02}.000"


def captions(cues):
    timed = (f"{clock(2 * at)} --> {clock(2 * at + 2)}\n{cue}\n\n" for at, cue in enumerate(cues))
    return Draft(f"WEBVTT\n\n{''.join(timed)}", format="transcript")


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("source", [SUBRIP, WEBVTT], ids=["srt", "vtt"])
def test_words_speakers_and_times_are_read(model, source, saved):
    [part] = segment(Draft.decode(SAVED[saved](source)), model)
    assert part.text == "ANN: Owls hunt at night. In 1984 too.\n\nBOB: Mice & voles."
    assert (part.start_time, part.end_time) == (1, 3606.25)
    assert {"ann", "bob", "laughs"}.isdisjoint(part.words)


@pytest.mark.parametrize(
    ("cues", "spoken"),
    [
        (
            [" \nowls<00:00:00.500><c> hunt</c>", "owls hunt\n ", "owls hunt\nat night", "at night"],
            "owls hunt at night",
        ),
        (["owls", "owls hunt", "owls hunt at", "night"], "owls hunt at night"),
        (["No.", "No.", "Owls", "hunt", "at", "night."], "No. No. Owls hunt at night."),
        (["&gt;&gt; Owls hunt.", "- When?\n- Note: at night."], "Owls hunt.\n\nWhen?\n\nNote: at night."),
        (["[SPEAKER_00]: Owls", "[SPEAKER_00]: hunt. (laughs)", "[Music]", "[Music]", "♪"], "SPEAKER_00: Owls hunt."),
        (["フクロウは", "夜に狩る。"], "フクロウは夜に狩る。"),
    ],
)
def test_only_what_was_spoken_is_kept(model, cues, spoken):
    assert [part.text for part in segment(captions(cues), model)] == [spoken]


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_falls_between_sentences_wherever_the_cues_end(model, seed):
    text = " ".join(f"{topic} {topic} {topic}" for topic in (BIRDS, TRAINS, BREAD))
    lines = textwrap.wrap(text, random.Random(seed).randrange(25, 80), break_on_hyphens=False)
    for draft in (Draft("\n\n".join(lines)), captions(lines)):
        parts = segment(draft, model)
        assert len(parts) > 1
        assert {part.text[-1] for part in parts} == {"."}
    assert (parts[0].start_time, parts[-1].end_time) == (0, 2 * len(lines))
    assert all(one.start_time < one.end_time <= other.start_time for one, other in pairwise(parts))


def test_speech_without_punctuation_is_cut_where_the_speaker_changes(model):
    turns = [f">> {topic * 4}".lower().replace(".", " ").replace(",", "") for topic in (BIRDS, TRAINS)]
    parts = segment(captions([line for turn in turns for line in textwrap.wrap(turn, 35)]), model)
    assert [part.text.split() for part in parts] == [turn.split()[1:] for turn in turns]


def test_a_long_sentence_and_one_that_trails_off_stay_whole():
    text = f"{BIRDS} Then {'owls and ' * 150}hawks. I think... Maybe not. {BIRDS}"
    sentences = [text[start:end] for start, end in pairwise(whole_sentences(text))]
    assert {f"Then {'owls and ' * 150}hawks. ", "I think... Maybe not. "} <= set(sentences)


@pytest.mark.parametrize(("source", "cause"), [("WEBVTT\n", "no cues"), (SUBRIP.replace(":04,", ":x,"), "line 7")])
def test_a_damaged_transcript_is_refused(model, source, cause):
    with pytest.raises(DraftError, match=cause):
        segment(Draft(source, format="transcript"), model)


def test_the_commands_segment_a_transcript_and_never_link_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "talk.srt").write_text(SUBRIP)
    assert invoke("segment", ".").stdout.startswith("[1] 0:00:01-1:00:06 ")
    assert rows("segment", "talk.srt")[0]["end_time"] == 3606.25
    (tmp_path / "owls.md").write_text(BIRDS)
    assert "talk.srt" not in invoke("link", ".").output
    assert "is a transcript" in invoke("link", "talk.srt").stderr
