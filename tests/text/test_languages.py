"""The choice of an encoder by language. A tiny random network on a loopback hub stands in for the multilingual one."""

import asyncio
import copy
import json
import math
import socket
from hashlib import sha256

import numpy as np
import pytest
from scipy.special import logit

from helpers import BIRDS, fan, html, query, site
from linkscent import api
from linkscent.core.records import RawPage
from linkscent.crawl import encoder_choice
from linkscent.crawl.encoder_choice import LanguageVote
from linkscent.parse.document import parse
from linkscent.ranking import page_shape
from linkscent.ranking.link_features import extract_link_features
from linkscent.ranking.links import LinkBatch, SourcePage
from linkscent.ranking.page_features import FOUND_BY_WORDS, encoder_applies, extract_page_features, own_log_odds
from linkscent.ranking.query import Query
from linkscent.ranking.weights import Mode
from linkscent.text.bert import HEAD_SIZE, Bert
from linkscent.text.encoder import MULTILINGUAL, TOKENIZER, WEIGHTS, MultilingualEncoder
from linkscent.text.hub import Checksum

A = "https://a.example"
GERMAN = "Eulen und Adler sind Greifvögel. Sie jagen mit ihren Krallen und bauen ihre Nester hoch oben in den Bäumen."
FRENCH = "Les hiboux et les aigles sont des oiseaux de proie. Ils chassent avec leurs serres et nichent dans les bois."
WORDS = ["[UNK]", "eulen", "adler", "page"]
LAYERS = ["encoder.layer.0", "encoder.layer.1"]


def network(size):
    rng, shapes = np.random.default_rng(0), {"embeddings.LayerNorm": [size]}
    for name, count in {"word": len(WORDS), "position": 32, "token_type": 2}.items():
        shapes[f"embeddings.{name}_embeddings"] = [count, size]
    for layer in LAYERS:
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            shapes[f"{layer}.attention.{name}"] = [size, size]
        shapes |= {f"{layer}.intermediate.dense": [8, size], f"{layer}.output.dense": [size, 8]}
        shapes |= {f"{layer}.attention.output.LayerNorm": [size], f"{layer}.output.LayerNorm": [size]}
    weights = {f"{name}.weight": rng.normal(len(shape) == 1, size**-0.5, shape) for name, shape in shapes.items()}
    return weights | {f"{name}.bias": rng.normal(0, 0.1, shape[0]) for name, shape in shapes.items()}


def safetensors(weights):
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, array in weights.items():
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": [end, end := end + 4 * array.size]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *(it.astype("<f4").tobytes() for it in weights.values())])


def reference(weights, ids):
    """One text and one head at a time, with the exact activation."""

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = np.array([(row - row.mean()) / row.std() for row in x])
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": range(len(ids)), "token_type": 0}
    x = norm(sum(weights[f"embeddings.{it}_embeddings.weight"][at] for it, at in rows.items()), "embeddings")
    for layer in LAYERS:
        parts = (np.hsplit(linear(x, f"{layer}.attention.self.{it}"), 2) for it in ("query", "key", "value"))
        heads = [(np.exp(q @ k.T / HEAD_SIZE**0.5), v) for q, k, v in zip(*parts, strict=True)]
        attended = np.hstack([scores / scores.sum(axis=1, keepdims=True) @ v for scores, v in heads])
        x = norm(x + linear(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        inner = np.vectorize(lambda it: it * (1 + math.erf(it / 2**0.5)) / 2)(linear(x, f"{layer}.intermediate.dense"))
        x = norm(x + linear(inner, f"{layer}.output.dense"), f"{layer}.output")
    return x


def test_the_forward_pass_equals_a_slow_reference(tmp_path):
    weights, ids = network(2 * HEAD_SIZE), np.array([[1, 2, 3, 1, 0], [3, 3, 0, 2, 1]])
    (tmp_path / WEIGHTS).write_bytes(safetensors(weights))
    assert Bert(tmp_path / WEIGHTS)(ids) == pytest.approx(np.array([reference(weights, it) for it in ids]), abs=1e-3)


@pytest.mark.parametrize(
    ("phrase", "texts", "is_foreign"),
    [
        *((it, [BIRDS] * 5, False) for it in ("kubernetes helm", "Gödel", "de Bruijn graphs", "π", "λ calculus", "3")),
        *((it, [], True) for it in ("птицы", "猫", "πουλιά", "настройка Apache")),
        ("Eulen", ["", BIRDS, *[GERMAN] * 4, *[BIRDS] * 9], True),
        ("owls", [GERMAN, FRENCH] * 2 + [BIRDS, GERMAN, BIRDS, FRENCH], False),
        ("owls", [""] * 5, False),
        ("owls", [BIRDS] * 20 + [GERMAN] * 50, False),
    ],
)
def test_the_alphabet_or_the_first_pages_show_the_language(phrase, texts, is_foreign):
    vote = LanguageVote(phrase)
    vote.update(texts)
    assert vote.is_foreign is is_foreign


@pytest.fixture(scope="module")
def files():
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "sep": ["[UNK]", 0], "cls": ["[UNK]", 0]},
        "model": {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    return {TOKENIZER: json.dumps(tokenizer).encode(), WEIGHTS: safetensors(network(384))}


@pytest.fixture(scope="module")
def queries(files, model, tmp_path_factory):
    """Without the encoder, and with it."""
    folder = tmp_path_factory.mktemp("encoder")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return Query("Eulen", model), Query("Eulen", model, MultilingualEncoder(folder))


def test_the_words_take_over_once_they_find_enough_pages_at_the_threshold_of_the_export(queries):
    _, default = queries
    pages = extract_page_features(default, [parse(RawPage(f"{A}/", html("Page", FRENCH).encode()))] * FOUND_BY_WORDS)
    [weight] = default.weights.of(Mode(with_encoder=False), "page", ["page_words"])
    pages["page_words"] += (logit(default.weights.threshold) + 0.01 - own_log_odds(default, pages, False)) / weight
    assert not encoder_applies(default, pages)
    pages["page_words"][0] -= 0.02 / weight
    assert encoder_applies(default, pages)


def test_what_the_words_go_on_with_does_not_depend_on_the_encoder(queries):
    chapters = f"<h2>Eins</h2><p>{FRENCH * 100}</p><h2>Zwei</h2><p>{'Adler jagen. ' * 60}</p>"
    markup = html("Page", chapters, [("/a", "Eulen"), ("/b", "Adler")])
    document, found = parse(RawPage(f"{A}/", markup.encode())), []
    for one in queries:
        if one.encoder:  # so that it prefers the last chapter, which lacks the phrase's word
            one = copy.copy(one)
            vectors = extract_page_features(one, page_shape.chapters(document))["vector"]
            one.vectors = np.linalg.lstsq(vectors, 5 * np.eye(len(vectors))[-1])[0][None]
        pages = extract_page_features(one, [document])
        links = extract_link_features(LinkBatch(one, [SourcePage(document, document.links, 0)], pages))
        found.append((pages["by_chapter"].tolist(), links["match"].tolist()))
    assert found[0] == found[1]
    assert links["vector"].any()


@pytest.fixture
def hub(serve, monkeypatch, files, encoder_folder, tmp_path):
    prefix = f"/{MULTILINGUAL.repository}/resolve/{MULTILINGUAL.revision}"
    hub = serve({f"{prefix}/{name}": (200, {}, content) for name, content in files.items()})
    for name, content in files.items():
        monkeypatch.setitem(MULTILINGUAL.files, name, Checksum(len(content), sha256(content).hexdigest()))
    monkeypatch.setattr(MULTILINGUAL, "snapshot_folder", lambda: tmp_path / "hub" / "snapshot")
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    return hub


def meaning(db):
    return asyncio.run(api.why(f"{A}/0", db)).relevance.meaning


def scores(db):
    return dict(query(db, "SELECT url, score FROM frontier"))


def test_a_crawl_changes_encoder_when_its_pages_prove_foreign_and_repeats_nothing(run, db, hub):
    web = site(fan(6, GERMAN) | {"https://b.example/": html("Closed")})
    pages, status = run("Eulen", [f"{A}/", "https://b.example/"], transport=web)
    assert len(pages) == status.pages == len(set(web.requests)) == len(web.requests) == 8
    assert [note for note in status.notes if "encoder" in note] == [
        f"Downloading the sentence encoder {MULTILINGUAL.repository} (5 MB)."
    ]
    assert meaning(db) is not None
    before = scores(db)
    run("Eulen", [f"{A}/", "https://b.example/"], transport=web, exclude="matches-nothing")
    assert (scores(db), len(hub.paths)) == (pytest.approx(before, abs=1e-4), 2)


def test_it_lowers_no_score_that_the_words_give(run, db, hub):
    web = site(fan(5, GERMAN))
    run("Eulen und Adler", transport=web, encoder=False)
    by_words = scores(db)
    run("Eulen und Adler", transport=web, encoder=True)
    assert len(hub.paths) == 2
    assert all(score >= by_words[url] - 1e-6 for url, score in scores(db).items())


@pytest.mark.parametrize(
    ("phrase", "text", "encoder", "downloads"),
    [("Gödel", BIRDS, True, 0), ("птицы", BIRDS, True, 2), ("Eulen", GERMAN, False, 0), ("Eulen", GERMAN, None, 0)],
)
def test_only_a_foreign_crawl_by_default_downloads_it(run, hub, encoder_folder, phrase, text, encoder, downloads):
    run(phrase, transport=site(fan(3, text)), encoder=encoder_folder if encoder is None else encoder)
    assert len(hub.paths) == downloads


def test_if_it_cannot_be_had_the_words_decide(run, db, hub):
    hub.routes.clear()
    pages, status = run("Eulen", transport=site(fan(5, GERMAN)))
    assert (len(pages), len(hub.paths), meaning(db)) == (6, 1, None)
    assert "HTTP 404. The crawl goes on without it." in status.notes[-1]


@pytest.mark.usefixtures("hub")
def test_a_download_does_not_outlast_the_time_limit_and_leaves_no_file(run, monkeypatch, tmp_path):
    monkeypatch.setattr(encoder_choice, "POLL_SECONDS", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        crawling = api.crawl("птицы", f"{A}/", db=tmp_path / "a.db", transport=site(fan(1)), max_minutes=0.005)

        async def first_note():
            async with crawling:
                reading = asyncio.ensure_future(anext(crawling, None))
                await asyncio.gather(reading, return_exceptions=True)  # the rest of the time may not do for a page
            return crawling.status.notes[0]

        assert "no time to wait for the multilingual encoder" in asyncio.run(first_note())
    assert list((tmp_path / "hub" / "snapshot").iterdir()) == []


def test_an_evaluation_chooses_as_a_crawl_does(hub, tmp_path):
    (folder := tmp_path / "site").mkdir()
    for name in range(4):
        (folder / f"{name}.html").write_text(html("Eulen", GERMAN, [f"{name + 1}.html"]), "utf-8")
    options = {"topics": ["Eulen=[23]"], "seeds": ["0.html"], "policies": ["default"], "runs": 1}
    result = asyncio.run(api.evaluate_crawls(folder, **options))
    assert (result.runs[0].found, len(hub.paths)) == (2, 2)
