"""A pretrained sentence encoder, which maps texts of similar meaning to nearby vectors."""

import copy
import os
import unicodedata
import zlib
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.errors import EncoderError
from linkscent.text.encoder_download import NETWORK, TOKENIZER, default_folder, snapshot_folder

MAX_TOKENS, BATCH = 32, 16
CACHED_TEXTS = 20_000

_default_encoders: dict[Path | None, "Encoder"] = {}  # loaded once a process, by the folder that caches it


class Encoder:
    """`folder` holds the two files of an ONNX sentence model with mean pooling."""

    def __init__(self, folder: Path) -> None:
        # Without this, the import stores a device id in the home folder and queues an event for Microsoft.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        if missing := [name for name in (TOKENIZER, NETWORK) if not (folder / name).is_file()]:
            raise EncoderError(f"There is no sentence encoder in {folder}: {missing[0]} is missing.")
        onnxruntime.disable_telemetry_events()  # for a program that imported it earlier, and for Windows
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short, and idle threads would spin
        options.log_severity_level = 4
        try:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._network = onnxruntime.InferenceSession(folder / NETWORK, options, ["CPUExecutionProvider"])
            self._inputs = [given.name for given in self._network.get_inputs()]
            self.size = self._run([self._ids("size")]).shape[1]
        except Exception as error:  # neither library has a base class of its own
            raise EncoderError(f"The sentence encoder in {folder} is damaged. Delete or replace it.") from error
        self.fingerprint = zlib.crc32((folder / NETWORK).read_bytes())
        self._cache: OrderedDict[str, Floats] = OrderedDict()

    def with_empty_cache(self) -> Self:
        """Share the loaded network but not the cached vectors, so that no crawl's scores depend on an earlier crawl."""
        encoder = copy.copy(self)
        encoder._cache = OrderedDict()
        return encoder

    def encode(self, texts: Sequence[str]) -> Floats:
        """(texts, size) vectors of unit length. In a quantised network, a batch's texts affect each other a little."""
        by_length = defaultdict(list)
        for text in dict.fromkeys(texts):
            if text in self._cache:
                self._cache.move_to_end(text)
            else:
                ids = self._ids(text)
                by_length[len(ids)].append((text, ids))
        for same_length in by_length.values():  # so that there is no padding to pay for
            for first in range(0, len(same_length), BATCH):
                batch, ids_of_batch = zip(*same_length[first : first + BATCH], strict=True)
                self._cache.update(zip(batch, map(np.copy, self._run(ids_of_batch)), strict=True))
        vectors = np.array([self._cache[text] for text in texts], np.float32).reshape(-1, self.size)
        while len(self._cache) > CACHED_TEXTS:
            self._cache.popitem(last=False)
        return vectors

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text[: 12 * MAX_TOKENS].encode(errors="replace").decode()).ids)

    def _run(self, texts: Sequence[list[int]]) -> Floats:
        ids = np.array(texts, np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        totals = self._network.run(None, {name: inputs[name] for name in self._inputs})[0].sum(axis=1)
        return np.asarray(totals / np.linalg.norm(totals, axis=1, keepdims=True), np.float32)


def is_latin(phrase: str) -> bool:
    return all(unicodedata.name(char, "").startswith("LATIN") for char in phrase if char.isalpha())


async def choose_encoder(
    choice: bool | Path, phrase: str, notify: Callable[[str], None], proxy: str | None = None
) -> Encoder | None:
    """Load the encoder that a setting asks for. If the default one is useless or unavailable, notify and give None."""
    if not isinstance(choice, bool):
        return Encoder(choice)
    if choice and not is_latin(phrase):
        notify("The sentence encoder reads only the Latin alphabet, so the crawl goes on without it.")
    elif choice:
        try:
            if (key := snapshot_folder()) not in _default_encoders:
                _default_encoders[key] = Encoder(await default_folder(notify, proxy))
            return _default_encoders[key].with_empty_cache()
        except EncoderError as error:
            notify(f"{error} The crawl goes on without it.")
    return None
