"""The files of a sentence encoder from Hugging Face, kept where that hub's own tools would keep them.

The hub's client library isn't used. It has one proxy setting for the whole process, makes further requests, tells the
hub about the machine, and checks no checksum.
"""

import asyncio
import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import httpx2

from linkscent.core.errors import EncoderError
from linkscent.core.records import AGENT, NO_PROXY
from linkscent.core.urls import origin_of, typed_url_with_login

SILENCE_SECONDS = 8
MAX_REDIRECTS = 5
# The libraries' own messages may repeat a proxy's login.
_BAD_ENVIRONMENT = "a proxy, certificate or HF_ variable in the environment can't be used"
DOWNLOADING = "Downloading the sentence encoder"
Notify = Callable[[str], None]


class Checksum(NamedTuple):
    size: int
    sha256: str

    def matches(self, path: Path) -> bool:
        with path.open("rb") as file:
            return path.stat().st_size == self.size and hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


class _DownloadError(Exception):
    """Its text is the cause, and is safe to show."""


@dataclass
class HubModel:
    repository: str
    revision: str
    files: Mapping[str, Checksum]
    max_seconds: float | None = None  # for the whole download

    def snapshot_folder(self) -> Path | None:
        """Its place in the hub's cache, or None for an account that has no home folder."""
        setting = os.environ.get
        home = setting("HF_HOME") or Path(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
        cache = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
        try:
            root = Path(os.path.expandvars(cache)).expanduser()
        except RuntimeError:
            return None
        return root / f"models--{self.repository.replace('/', '--')}" / "snapshots" / self.revision

    async def folder(self, notify: Notify = lambda _: None, proxy: str | None = None) -> Path:
        """A folder whose files match their checksums. Those that the cache lacks are downloaded."""
        cache, missing = self.snapshot_folder(), list(self.files)
        if cache:
            if not (missing := await asyncio.to_thread(self._missing, cache, notify)):
                return cache
            with suppress(OSError):  # the hub's tools may have stored the same files under another revision
                for other in cache.parent.iterdir():
                    if not await asyncio.to_thread(self._missing, other, lambda _: None):
                        return other
        try:
            _check_online()
            if not cache or not _is_writable(cache):
                notify("The sentence encoder can't be kept for the next run. Set HF_HOME to a writable folder.")
                cache, missing = Path(tempfile.mkdtemp(prefix="linkscent-")), list(self.files)
                atexit.register(shutil.rmtree, cache, ignore_errors=True)
            # Each file appears whole or not at all, since another crawl may be reading or saving it too.
            with tempfile.TemporaryDirectory(prefix=".linkscent-", dir=cache) as scratch:
                paths = {name: Path(scratch, str(at)) for at, name in enumerate(missing)}
                await self._download(paths, proxy, notify)
                for name, path in paths.items():
                    (cache / name).parent.mkdir(exist_ok=True)
                    path.replace(cache / name)
        except _DownloadError as error:
            raise EncoderError(f"The sentence encoder {self.repository} can't be downloaded: {error}.") from error
        except OSError as error:
            raise EncoderError(f"The sentence encoder {self.repository} can't be saved: {error.strerror}.") from error
        return cache

    def _missing(self, folder: Path, notify: Notify) -> list[str]:
        missing = list(self.files)
        for name, checksum in self.files.items():
            with suppress(OSError):
                if checksum.matches(folder / name):
                    missing.remove(name)
                else:
                    notify(f"{folder / name} is damaged, and won't be used.")
        return missing

    async def _download(self, paths: Mapping[str, Path], proxy: str | None, notify: Notify) -> None:
        hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        megabytes = sum(self.files[name].size for name in paths) / 1e6
        try:
            async with asyncio.timeout(self.max_seconds), _client(proxy) as client:
                for at, (name, path) in enumerate(paths.items()):
                    url = f"{hub}/{self.repository}/resolve/{self.revision}/{name}"
                    async with aclosing(await _get(client, url)) as response:
                        if not at:
                            notify(f"{DOWNLOADING} {self.repository} ({megabytes:.0f} MB).")
                        with path.open("wb") as file:
                            await _copy(response, file, self.files[name].size)
                    if not await asyncio.to_thread(self.files[name].matches, path):
                        raise _DownloadError(f"the {name} that arrived doesn't match its checksum")
        except TimeoutError as error:
            raise _DownloadError(f"it took over {self.max_seconds} s") from error
        except httpx2.TimeoutException as error:
            raise _DownloadError("the hub doesn't answer") from error
        except httpx2.ProxyError as error:
            raise _DownloadError("the proxy refused the request") from error
        except httpx2.HTTPError as error:
            # Only this kind is in the system's own words. The others may repeat what a server sent.
            detail = f" ({error})" if isinstance(error, httpx2.ConnectError) and str(error) else ""
            route = "" if proxy in (None, NO_PROXY) else " through the proxy"
            raise _DownloadError(f"the connection{route} failed{detail}") from error
        except (httpx2.InvalidURL, ValueError) as error:
            raise _DownloadError(_BAD_ENVIRONMENT) from error


def _check_online() -> None:
    for variable in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        if os.environ.get(variable, "").upper() in ("1", "ON", "YES", "TRUE"):
            raise _DownloadError(f"{variable} is set")


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def _client(proxy: str | None) -> httpx2.AsyncClient:
    """Without a `proxy`, it follows the environment's proxy variables."""
    through = None
    try:
        tls = httpx2.create_ssl_context()
        if proxy and proxy != NO_PROXY:
            url, login = typed_url_with_login(proxy)
            user, _, password = login.partition(":")
            auth = (user, password) if login else None
            through = httpx2.Proxy(origin_of(url), auth=auth, ssl_context=tls if url.startswith("https") else None)
        headers = {"User-Agent": AGENT, "Accept-Encoding": "identity"}
        seconds = float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT") or SILENCE_SECONDS)
        return httpx2.AsyncClient(proxy=through, verify=tls, headers=headers, timeout=seconds, trust_env=not proxy)
    except (ImportError, OSError) as error:
        raise _DownloadError(_BAD_ENVIRONMENT) from error


async def _get(client: httpx2.AsyncClient, url: str) -> httpx2.Response:
    """Follows redirects itself, since the client would read their bodies without a bound."""
    request = client.build_request("GET", url)
    for _ in range(1 + MAX_REDIRECTS):
        response = await client.send(request, stream=True)
        if response.status_code == 200:
            return response
        await response.aclose()
        if not response.next_request:
            raise _DownloadError(f"the answer was HTTP {response.status_code}")
        request = response.next_request
    raise _DownloadError("there were too many redirects")


async def _copy(response: httpx2.Response, file: BinaryIO, size: int) -> None:
    """A body that is longer than it should be is cut off."""
    async for chunk in response.aiter_raw():
        file.write(chunk)
        if file.tell() > size:
            break
