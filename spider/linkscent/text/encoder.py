"""A pretrained sentence encoder, which maps texts of similar meaning to nearby vectors.

The default one comes from Hugging Face, and is kept where that hub's own tools would keep it. The hub's client
library isn't used. It has one proxy setting for the whole process, makes further requests, tells the hub about the
machine, and checks no checksum.
"""

import asyncio
import atexit
import copy
import hashlib
import os
import shutil
import tempfile
import unicodedata
import zlib
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NamedTuple, Self

import httpx2
import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.errors import EncoderError
from linkscent.core.records import AGENT, NO_PROXY
from linkscent.core.urls import origin_of, typed_url_with_login


class Checksum(NamedTuple):
    size: int
    sha256: str

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
TOKENIZER, NETWORK = "tokenizer.json", "onnx/model_quantized.onnx"
FILES = {
    TOKENIZER: Checksum(711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    NETWORK: Checksum(22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
}
SILENCE_SECONDS, TOTAL_SECONDS = 8, 300
MAX_REDIRECTS = 5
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
        self.fingerprint = zlib.crc32(network := (folder / NETWORK).read_bytes())
        self.is_english_only = len(network) == FILES[NETWORK].size  # nothing is known of any other
        self._cache: OrderedDict[str, Floats] = OrderedDict()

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
            return np.array([self._run([self._ids(text)]) for text in texts], np.float32).reshape(-1, self.size)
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


async def default_folder(notify: Callable[[str], None] = lambda _: None, proxy: str | None = None) -> Path:
    """A folder whose files match their checksums. Those that the cache lacks are downloaded."""
    cache = snapshot_folder()
    files = {}
    if cache:
        files = _intact_files(cache, notify)
        if len(files) == len(FILES):
            return cache
        with suppress(OSError):  # the hub's tools may have stored the same files under another revision
            for other in cache.parent.iterdir():
                if len(_intact_files(other, lambda _: None)) == len(FILES):
                    return other
    downloaded = await _download([name for name in FILES if name not in files], proxy, notify)
    if cache:
        with suppress(OSError):
            return _save(downloaded, cache)
    notify("The sentence encoder can't be kept for the next run. Set HF_HOME to a folder that can be written.")
    try:
        temporary = tempfile.mkdtemp(prefix="linkscent-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return _save(files | downloaded, Path(temporary))
    except OSError as error:
        raise EncoderError(f"The sentence encoder can't be saved in a temporary folder: {error.strerror}.") from error


def snapshot_folder() -> Path | None:
    """The default encoder's place in the hub's cache, or None for an account that has no home folder."""
    setting = os.environ.get
    home = setting("HF_HOME") or Path(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    try:
        root = Path(os.path.expandvars(cache)).expanduser()
    except RuntimeError:
        return None
    return root / f"models--{REPOSITORY.replace('/', '--')}" / "snapshots" / REVISION


def _intact_files(folder: Path, notify: Callable[[str], None]) -> dict[str, bytes]:
    files = {}
    for name, checksum in FILES.items():
        with suppress(OSError), (folder / name).open("rb") as file:
            if checksum.matches(content := file.read(checksum.size + 1)):
                files[name] = content
            else:
                notify(f"{folder / name} is damaged, and won't be used.")
    return files


def _save(files: Mapping[str, bytes], folder: Path) -> Path:
    """Each file appears whole or not at all, since another crawl may be reading or saving it too."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".linkscent-", dir=folder) as scratch:
            Path(scratch, "new").write_bytes(content)
            Path(scratch, "new").replace(folder / name)
    return folder


async def _download(names: list[str], proxy: str | None, notify: Callable[[str], None]) -> dict[str, bytes]:
    for variable in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        if os.environ.get(variable, "").upper() in ("1", "ON", "YES", "TRUE"):
            raise _failure(f"{variable} is set")
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    files = {}
    try:
        async with asyncio.timeout(TOTAL_SECONDS), _client(proxy) as client:
            for name in names:
                async with aclosing(await _get(client, f"{hub}/{REPOSITORY}/resolve/{REVISION}/{name}")) as response:
                    if name == NETWORK:
                        notify(f"Downloading the sentence encoder {REPOSITORY} (23 MB).")
                    files[name] = await _verified_body(response, name)
    except TimeoutError as error:
        raise _failure(f"it took over {TOTAL_SECONDS} s") from error
    except httpx2.TimeoutException as error:
        raise _failure("the hub doesn't answer") from error
    except httpx2.ProxyError as error:
        raise _failure("the proxy refused the request") from error
    except httpx2.HTTPError as error:
        # Only this kind is in the system's own words. The others may repeat what a server sent.
        detail = f" ({error})" if isinstance(error, httpx2.ConnectError) and str(error) else ""
        raise _failure(
            f"the connection{'' if proxy in (None, NO_PROXY) else ' through the proxy'} failed{detail}"
        ) from error
    except (httpx2.InvalidURL, ImportError, OSError, ValueError) as error:  # these may repeat a proxy's login
        raise _failure("a proxy, certificate or HF_ variable in the environment can't be used") from error
    return files


def _client(proxy: str | None) -> httpx2.AsyncClient:
    """Without a `proxy`, it follows the environment's proxy variables."""
    tls = httpx2.create_ssl_context()
    through = None
    if proxy and proxy != NO_PROXY:
        url, login = typed_url_with_login(proxy)
        user, _, password = login.partition(":")
        auth = (user, password) if login else None
        through = httpx2.Proxy(origin_of(url), auth=auth, ssl_context=tls if url.startswith("https") else None)
    headers = {"User-Agent": AGENT, "Accept-Encoding": "identity"}
    seconds = float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT") or SILENCE_SECONDS)
    return httpx2.AsyncClient(proxy=through, verify=tls, headers=headers, timeout=seconds, trust_env=not proxy)


async def _get(client: httpx2.AsyncClient, url: str) -> httpx2.Response:
    """Follows redirects itself, since the client would read their bodies without a bound."""
    request = client.build_request("GET", url)
    for _ in range(1 + MAX_REDIRECTS):
        response = await client.send(request, stream=True)
        if response.status_code == 200:
            return response
        await response.aclose()
        if not response.next_request:
            raise _failure(f"the answer was HTTP {response.status_code}")
        request = response.next_request
    raise _failure("there were too many redirects")


async def _verified_body(response: httpx2.Response, name: str) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > FILES[name].size:
            break
    if not FILES[name].matches(content := bytes(body)):
        raise _failure(f"the {name} that arrived doesn't match its checksum")
    return content


def _failure(cause: str) -> EncoderError:
    return EncoderError(f"The sentence encoder {REPOSITORY} can't be downloaded: {cause}.")
