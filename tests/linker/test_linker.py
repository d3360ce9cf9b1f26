"""Which links are chosen."""

import asyncio
import random
import re
import unicodedata

import httpx2
import numpy as np
import pytest

from helpers import BIRDS, NOTES, fan, html, indexed, query, site, write_jsonl, write_notes
from linkscent import api
from linkscent.api import Draft
from linkscent.core.records import RawPage
from linkscent.linker.topics import load_topics
from linkscent.model.em import fold_in_with_numpy
from linkscent.store import Store

SKY = (
    "We aimed the telescope at Mercury. The planet stays near the Sun in its orbit. Astronomers saw Venus and the Moon."
)
LAB = "A thermometer broke. Mercury is a toxic liquid metal, so we used sulfur. The chemical forms a stable compound."


def test_titles_aliases_and_headings_are_anchors_where_there_are_no_links(link):
    assert link("Two barn-owls flew by.") == "Two [barn-owls](Barn%20owl.md) flew by."
    assert link("We saw Tyto alba.") == "We saw [Tyto alba](Barn%20owl.md)."
    assert link("The bird has a facial disc.") == "The bird has a [facial disc](Barn%20owl.md#facial-disc)."


@pytest.mark.parametrize(
    "text",
    ["And voilà Kestrel flew.", "Our ÉTÉ went well.", "Ask É. Kestrel now."],
)
def test_composed_and_decomposed_accents_get_the_same_scores(tmp_path, db, text):
    notes = {f"{name}.md": f"All about the {name}." for name in ("Kestrel", "ÉTÉ")}
    notes |= {f"Day {day}.md": "And voilà [Kestrel](Kestrel.md) came, but no bread." for day in range(12)}
    linker = indexed(write_notes(tmp_path / "notes", NOTES | notes), db)
    composed, decomposed = (
        {link.href: link.score for link in linker.suggest(Draft(unicodedata.normalize(form, text)), threshold=0.001)}
        for form in ("NFC", "NFD")
    )
    assert composed
    assert decomposed == pytest.approx(composed)


def test_each_segment_chooses_its_own_sense(link):
    sky, lab = link(f"{SKY}\n\n{LAB}").split("\n\n")
    assert "[Mercury](sci/Mercury%20%28planet%29.md)" in sky
    assert "[Mercury](sci/Mercury%20%28element%29.md)" in lab


@pytest.mark.parametrize("text", ["The singer Mercury toured with his band.", "Run os.bread.open on the breadboard."])
def test_nothing_is_linked_when_unsure(link, text):
    assert link(text) == text


def test_a_target_is_linked_once_and_not_if_it_already_is(link):
    assert link("A barn owl, or Tyto alba, met a barn owl.").count("](") == 1
    for existing in (
        "[it](<Barn owl.md>)",
        "[[barn owl]]",
        "[it][1]\n\n[1]: ./Barn%20owl.md",
        '<a href="Barn%20owl.md">it</a>',
    ):
        assert link(f"A barn owl. See {existing}") == f"A barn owl. See {existing}"


def test_a_document_is_never_linked_to_itself(tmp_path, db):
    notes = write_notes(tmp_path / "notes", NOTES | {"Barn owl.md": "The barn owl eats no bread."})
    linker = indexed(notes, db, base_url="https://a.example/")
    (notes / "Barn owl.md").write_text("Rewritten: a barn owl flew over Project Falcon.")
    assert [link.href for link in linker.suggest(Draft.read(notes / "Barn owl.md"))] == [
        "https://a.example/Project%20Falcon.md"
    ]
    assert [link.anchor for link in linker.suggest(Draft("The barn owl eats no bread."))] == ["bread"]
    assert linker.suggest(Draft("# Barn owl\n\nA new note on the barn owl.")) == []


def test_the_linkers_topics_are_the_english_models(model):
    topics = load_topics()
    own = np.array(list(map(topics.vocabulary.column, model.vocabulary.terms)), np.int32)
    assert sorted(own) == list(range(len(topics.vocabulary)))
    assert [topics.vocabulary.column(term) for term in ("", "owlx", "\U0010ffff")] == [-1] * 3
    columns = np.random.default_rng(0).permutation(len(model.vocabulary)).astype(np.int32)
    for some in columns[:1000], columns:
        edges = np.linspace(0, len(some), 20, dtype=np.int32)
        expected = fold_in_with_numpy(model.vocabulary.matrix_of(some, edges), model.terms, 2)
        assert topics.fold_in(topics.vocabulary.matrix_of(own[some], edges), 2) == pytest.approx(expected, abs=1e-6)


def test_threshold_and_density(linker):
    draft = Draft("A barn owl ate bread near the steam engines of Project Falcon. " + "Then it slept. " * 12)
    links = sorted(linker.suggest(draft), key=lambda link: -link.score)
    assert len(links) == 4
    assert set(linker.suggest(draft, density=4)) == set(links[:2])
    assert set(linker.suggest(draft, threshold=links[2].score)) == set(links[:3])


@pytest.mark.parametrize("options", [{"threshold": 2}, {"density": 0}])
def test_an_option_out_of_range_is_named(linker, options):
    with pytest.raises(api.SettingsError, match=next(iter(options))):
        linker.suggest(Draft("A barn owl."), **options)


def test_further_reading_offers_a_related_page_that_is_not_named(link):
    trip = "Old locomotives pull freight trains along this railway, from the station through tunnels."
    assert link(trip) == trip
    assert (
        link(f"{trip}\r\n", further_reading=True)
        == f"{trip}\r\n\r\nFurther reading: [Steam engines](Steam%20engines.md)\r\n"
    )
    offered = link(f"<p>{trip}</p>", html=True, further_reading=True)
    assert offered == f'<p>{trip}</p>\n<p>Further reading: <a href="Steam%20engines.md">Steam engines</a></p>'


def test_rejections_are_remembered_for_a_file_or_everywhere(tmp_path, db):
    notes = write_notes(tmp_path / "notes", NOTES | dict.fromkeys(["a.md", "b.md"], "A barn owl ate bread."))
    linker, one, other = indexed(notes, db), Draft.read(notes / "a.md"), Draft.read(notes / "b.md")
    owl, bread = linker.suggest(one)
    asyncio.run(api.reject(db, linker, one, owl))
    asyncio.run(api.reject(db, linker, one, bread, everywhere=True))
    again = indexed(notes, db)
    assert (again.suggest(one), again.suggest(other)) == ([], [owl])
    assert asyncio.run(api.forget_rejections(db)) == 2
    assert asyncio.run(api.load_linker(db)).suggest(one) == [owl, bread]


def test_a_rejected_link_does_not_come_back_on_fewer_of_its_words(tmp_path, db):
    linker = indexed(write_notes(tmp_path / "notes", NOTES | {"vole.md": "# Field vole\n\nIt eats grass."}), db)
    draft = Draft("It caught a field vole.")
    asyncio.run(api.reject(db, linker, draft, linker.suggest(draft)[0], everywhere=True))
    assert linker.suggest(draft, threshold=0) == []
    assert [link.anchor for link in linker.suggest(Draft("It caught a vole."), threshold=0)] == ["vole"]


def test_a_review_can_go_on_while_a_crawl_holds_the_database(tmp_path, any_db):
    linker, draft = indexed(write_notes(tmp_path / "notes"), any_db), Draft("A barn owl.")

    async def review():
        async with Store(any_db, crawl=True):
            await api.reject(any_db, linker, draft, linker.suggest(draft)[0])
            return (await api.load_linker(any_db)).suggest(draft), await api.forget_rejections(any_db)

    assert asyncio.run(review()) == ([], 1)


def test_indexing_again_changes_the_targets(tmp_path, db):
    notes, draft = write_notes(tmp_path / "notes"), Draft("A barn owl and a Grey Heron.")
    assert [link.anchor for link in indexed(notes, db).suggest(draft)] == ["barn owl"]
    (notes / "Barn owl.md").unlink()
    (notes / "Grey Heron.md").write_text(BIRDS)
    assert [link.anchor for link in indexed(notes, db).suggest(draft)] == ["Grey Heron"]


def test_a_crawl_is_linked_to_as_it_grows(run, db):
    web = site(fan(0) | {"/": html("Home", "", ["/old"]), "/owl": html("Barn owl | Bird Site", BIRDS)})
    web.stage("https://a.example/old", lambda request: httpx2.Response(301, headers={"Location": "/owl"}))
    run(transport=web, max_pages=1)
    assert asyncio.run(api.load_linker(db)).suggest(Draft("A barn owl.")) == []
    run(transport=web)
    stages = []
    for _ in range(2):
        linker = asyncio.run(api.load_linker(db, lambda stage, done, total: stages.append((stage, done))))
    assert stages.count(("Collecting anchors", 1)) == 1, "it is learned once, then kept"
    assert [link.href for link in linker.suggest(Draft("A barn owl."))] == ["https://a.example/owl"]
    assert linker.suggest(Draft("A barn owl, [here](https://a.example/old).")) == []
    query(db, "UPDATE model_files SET content = x'00' WHERE name = 'arrays.npz'")
    assert len(asyncio.run(api.load_linker(db)).suggest(Draft("A barn owl."))) == 1


def test_anchors_sections_and_link_probabilities_are_learned_from_the_corpus(tmp_path, db):
    rng = random.Random(0)
    rates = {f"kit{number}": rate for number, rate in enumerate([0.95] * 8 + [0.5] * 8 + [0.05] * 8)}

    def page(number):
        words = [
            f'<a href="/api/{word[3:]}#{word}">{word}</a>' if rng.random() < rates[word] else word
            for word in rng.sample(list(rates), 8)
        ]
        text = " ".join(f"Then we use the {word} for a while." for word in words)
        return RawPage(f"https://a.example/{number}", html(f"Day {number}", text).encode())

    tools = [RawPage(f"https://a.example/api/{it}", html("Reference", "A tool.").encode()) for it in range(24)]
    pages = [*map(page, range(80)), *tools]
    linker = indexed(write_jsonl(tmp_path / "site.jsonl", pages), db)
    texts = (" ".join(f"Then we use the {word} for a while." for word in list(rates)[at::3]) for at in range(3))
    found = {link.url: link.score for text in texts for link in linker.suggest(Draft(text), threshold=0)}
    scores = np.reshape([found[f"https://a.example/api/{word[3:]}#{word}"] for word in rates], (3, 8)).mean(axis=1)
    assert scores == pytest.approx([0.95, 0.5, 0.05], abs=0.12)


def test_a_wiki_link_finds_a_note_however_its_accents_are_stored(tmp_path, db):
    linker = indexed(write_notes(tmp_path / "notes", NOTES | {"Kurt Go\u0308del.md": "A logician."}), db)
    assert len(linker.suggest(Draft("We read Kurt Gödel.", path=tmp_path / "a.md"))) == 1
    assert linker.suggest(Draft("We read Kurt Gödel. See [[Kurt Gödel]].", path=tmp_path / "a.md")) == []


def test_the_capital_that_opens_a_sentence_is_no_sign_of_a_name(tmp_path, db):
    linker = indexed(write_notes(tmp_path / "notes", NOTES | {"Go.md": "A language with goroutines."}), db)
    opening, lower, name = (
        linker.suggest(Draft(text), threshold=0)[0].score for text in ("Go there.", "go there.", "In Go there.")
    )
    assert opening == pytest.approx(lower)
    assert opening < name


def test_an_acronym_is_linked_in_lower_case_only_if_an_alias_spells_it_so(tmp_path, db):
    notes = {
        "YAML.md": "---\naliases: [yaml]\n---\nA format for settings.",
        "toml.md": "---\ntitle: TOML\n---\nA format for settings.",
        "Json.md": "---\naliases: [JSON]\n---\nA format for settings.",
    }
    linker = indexed(write_notes(tmp_path / "notes", notes), db)
    for words in ["yaml", "json"], ["YAML", "TOML", "JSON"]:
        text = "We keep the settings in yaml, in toml or in json."
        draft = Draft(text if words[0].islower() else re.sub(r"yaml|toml|json", lambda it: it[0].upper(), text))
        assert [link.anchor for link in linker.suggest(draft)] == words


def test_a_heading_of_one_common_word_names_no_topic(tmp_path, db):
    page = "# Birds\n\n## Options\n\nHang a wooden box high for owls.\n\n## Nest boxes\n\nOwls like them."
    linker = indexed(write_notes(tmp_path / "notes", NOTES | {"Birds.md": page}), db)
    draft = Draft("To help owls, weigh the options and put up nest boxes.")
    assert [link.anchor for link in linker.suggest(draft)] == ["nest boxes"]


def test_a_footnote_mark_is_no_anchor(tmp_path, db):
    linker = indexed(write_notes(tmp_path / "notes", NOTES | {"Essay.md": "It is said to be so [3](#note-3)."}), db)
    assert linker.suggest(Draft("We counted 3 of them."), threshold=0) == []


def test_links_can_be_asked_for_to_some_pages_only(linker):
    draft = Draft("A barn owl ate bread.")
    owl, _ = linker.suggest(draft)
    assert linker.suggest(draft, to=[owl.url]) == [owl]
    with pytest.raises(api.SettingsError, match="nowhere"):
        linker.suggest(draft, to=["https://a.example/nowhere"])
