"""Pretrained sentence encoders, which map texts of similar meaning to nearby vectors."""

import copy
import os
import zlib
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats, unit_length
from linkscent.core.data_paths import bundled
from linkscent.core.errors import EncoderError
from linkscent.text.bert import Bert
from linkscent.text.hub import Checksum, HubModel
from linkscent.text.static_embeddings import bundled_embeddings, embed

TOKENIZER, NETWORK, WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx", "model.safetensors"
ENGLISH = HubModel(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        TOKENIZER: Checksum(711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
        NETWORK: Checksum(22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
    },
    max_seconds=300,
)
MULTILINGUAL = HubModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    {
        TOKENIZER: Checksum(9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
        WEIGHTS: Checksum(470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
    },
)
MAX_TOKENS, BATCH = 32, 16
CACHED_TEXTS, CACHED_ALONE = 20_000, 4000

default_folder, snapshot_folder = ENGLISH.folder, ENGLISH.snapshot_folder


class Encoder:
    """`folder` holds the two files of an ONNX sentence model with mean pooling."""

    network_file = NETWORK
    fingerprint: int
    is_english_only = is_multilingual = False  # each is true of one default encoder

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        if missing := [name for name in (TOKENIZER, self.network_file) if not (folder / name).is_file()]:
            raise EncoderError(f"There is no sentence encoder in {folder}: {missing[0]} is missing.")
        try:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._load(folder / self.network_file)
            self.size = self._run([self.token_ids("size")]).shape[1]
        except ImportError:
            raise
        except Exception as error:  # neither library has a base class of its own
            raise EncoderError(f"The sentence encoder in {folder} is damaged. Delete or replace it.") from error
        self._cache: OrderedDict[str, Floats] = OrderedDict()
        # These depend on nothing else, so copies share them: for a refresh, or a crawl that is ranked again.
        self._encode_alone = lru_cache(CACHED_ALONE)(lambda text: self._run([self.token_ids(text)]))

    def with_empty_cache(self) -> Self:
        """Share the loaded network but not the cached vectors, so that no crawl's scores depend on an earlier crawl."""
        encoder = copy.copy(self)
        encoder._cache = OrderedDict()
        return encoder

    def encode(self, texts: Sequence[str], alone: bool = False) -> Floats:
        """(texts, size) vectors of unit length.

        In a quantised network, the texts of a batch affect each other a little. `alone` avoids that, and is slower.
        """
        if alone:
            return np.array(list(map(self._encode_alone, texts)), np.float32).reshape(-1, self.size)
        by_length = defaultdict(list)
        for text in dict.fromkeys(texts):
            if text in self._cache:
                self._cache.move_to_end(text)
            else:
                ids = self.token_ids(text)
                by_length[len(ids)].append((text, ids))
        for same_length in by_length.values():  # so that there is no padding to pay for
            for first in range(0, len(same_length), BATCH):
                batch, ids_of_batch = zip(*same_length[first : first + BATCH], strict=True)
                self._cache.update(zip(batch, map(np.copy, self._run(ids_of_batch)), strict=True))
        vectors = np.array([self._cache[text] for text in texts], np.float32).reshape(-1, self.size)
        while len(self._cache) > CACHED_TEXTS:
            self._cache.popitem(last=False)
        return vectors

    @property
    def can_estimate(self) -> bool:
        return self.is_english_only

    def estimate(self, texts: Sequence[str]) -> Floats:
        """Near what `encode` returns, at a small part of its cost. Only for an encoder that can."""
        return embed(bundled_embeddings(), list(map(self.token_ids, texts)))

    def token_ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text[: 12 * MAX_TOKENS].encode(errors="replace").decode()).ids)

    def _run(self, texts: Sequence[list[int]]) -> Floats:
        return unit_length(self._embed(np.array(texts, np.int64)))

    def _load(self, path: Path) -> None:
        # Without this, the import stores a device id in the home folder and queues an event for Microsoft.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for a program that imported it earlier, and for Windows
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short, and idle threads would spin
        options.log_severity_level = 4
        self._network = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._network.get_inputs()]
        self.fingerprint = zlib.crc32(network := path.read_bytes())
        self.is_english_only = len(network) == ENGLISH.files[NETWORK].size  # nothing is known of any other

    def _embed(self, ids: NDArray[np.int64]) -> Floats:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(self._network.run(None, {name: inputs[name] for name in self._inputs})[0].sum(axis=1))


class MultilingualEncoder(Encoder):
    """Its vectors are mapped into the English encoder's space, since the ranker's weights were trained there."""

    network_file, is_multilingual = WEIGHTS, True

    def _load(self, path: Path) -> None:
        self._bert = Bert(path)
        self.alignment = np.load(bundled("models") / "multilingual" / "alignment.npy").astype(np.float32)
        self.fingerprint = zlib.crc32(self.alignment.tobytes())

    def _embed(self, ids: NDArray[np.int64]) -> Floats:
        return np.asarray(unit_length(self._bert(ids).sum(axis=1)) @ self.alignment[:-1] + self.alignment[-1])
