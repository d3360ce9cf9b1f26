"""Web URLs, by the WHATWG standard that browsers follow, and `file:` URLs."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePath, PureWindowsPath
from typing import Generic, TypeVar
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from ada_url import URL, join_url

from linkscent.core.errors import SettingsError

T = TypeVar("T")

MAX_URL_LENGTH = 2048
_WEB = ("http://", "https://")
_CREDENTIALS = re.compile(r"(?<=://)[^/?#]*@")
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_TRACKER = re.compile(
    r"(?:utm_\w+|(?:pk|mtm)_(?:campaign|source|medium|kwd|keyword|content|cid)|hsa_[a-z]{2,3}|(?:fb|g|d|y|tw|tt)clid"
    r"|msclkid|[gw]braid|gad_source|srsltid|mc_[ce]id|_g[al]|_hs(?:enc|mi)|mkt_tok|igshid|ref_src"
    r"|phpsessid|jsessionid|aspsessionid\w*|cftoken|oscsid|zenid)(?:=|$)"
    # These names also number stories and conference sessions, so the value must look like a token and no record's id.
    r"|(?:sid|session)=(?:[a-f\d]{16}|[a-z\d]{26,})$"
    r"|sess(?:ion)?[_-]?id=(?=\w*[a-z])(?=\w*\d)(?![a-f\d]{24}$)[a-z\d]{6,}$",
    re.IGNORECASE,
)
_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*", re.IGNORECASE)
_ESCAPE = re.compile("%([0-9A-Fa-f]{2})")
_SAME_UNESCAPED = re.compile(r"[\w.~!$'()*,:@\[\]|^-]", re.ASCII)
_URL_FILLER = re.compile(r"\bwww\.|\.(?:s?html?|php|aspx?|jsp|md|txt|pdf|com|org|net)\b")
_DEFAULT_PAGE = re.compile(r"(?:/+index)?(?:\.html?|\.md)?/*$", re.IGNORECASE)
# A server's name that a URL keeps as it is. Any other goes into the URL's path, after two more slashes.
_PLAIN_HOST = re.compile(r"(?!localhost$)(?:(?:[a-z0-9_$-]+\.)*[a-z][a-z0-9_$-]*|\d+\.\d+\.\d+\.\d+)")


def is_web(url: str) -> bool:
    return url.startswith(_WEB)


def resolve(href: str, base: str) -> tuple[str, str] | None:
    """A link's absolute URL, without credentials, and its fragment. None if it can't name a page."""
    try:
        url, _, fragment = join_url(base, href).partition("#")
    except ValueError:
        return None
    # Only a page that is itself a local file may point to local files.
    if len(url) > MAX_URL_LENGTH or not (is_web(url) or (url.startswith("file:") and base.startswith("file:"))):
        return None
    return _without_credentials(url) if "@" in url else url, fragment


def is_route(fragment: str) -> bool:
    return fragment.startswith(("/", "!/"))


def with_route(url: str, fragment: str) -> str:
    """The URL with the fragment, if that is an app's name for a page. The route `/` is the URL's own page."""
    route = fragment.partition("#")[0]
    is_kept = is_route(route) and route not in ("/", "!/") and is_web(url) and len(url + route) < MAX_URL_LENGTH
    return f"{url}#{route}" if is_kept else url


def without_route(url: str) -> str:
    """What to request."""
    return url.partition("#")[0]


def route_of(url: str) -> str:
    """With its `#`, or empty."""
    return url.removeprefix(without_route(url))


def _without_credentials(url: str) -> str:
    match = _CREDENTIALS.match(url, url.index("://") + 3)
    return url[: match.start()] + url[match.end() :] if match else url


def without_trackers(url: str) -> str:
    """The URL as written, less its tracking and session parameters."""
    if "?" not in url and ";" not in url:
        return url
    path, _, query = without_route(url).partition("?")
    pairs = re.findall("([&;])([^&;]*)", f"&{query}")
    coldfusion = "cftoken=" in query.lower()  # alone, cfid may be any number
    own = (it for it in pairs if not (_TRACKER.match(it[1]) or (coldfusion and it[1].lower().startswith("cfid="))))
    kept = "".join(map("".join, own))[1:]
    return _SESSION_IN_PATH.sub("", path) + (f"?{kept}" if kept else "") + route_of(url)


def url_key(url: str) -> str:
    """One key for the spellings that any server takes alike. Case and a trailing slash still tell URLs apart."""
    url = without_trackers(url)
    return _ESCAPE.sub(_normal_escape, url) if "%" in url else url


def _normal_escape(escape: re.Match[str]) -> str:
    char = chr(int(escape[1], 16))
    return char if _SAME_UNESCAPED.match(char) else escape[0].upper()


def typed_url(text: str) -> str:
    """Normalise a URL as a user typed it. Without a scheme, it is https."""
    url, login = typed_url_with_login(text)
    if login:
        raise SettingsError(f"The URL for {host_of(url)} holds a user name or password. Leave them out.")
    return url


def typed_url_with_login(text: str) -> tuple[str, str]:
    """The URL without its login, and the login as `user:password`, or empty."""
    text = text.strip()
    shown = re.sub(r"^(\w+://)?.*@", r"\1", text, flags=re.DOTALL)  # never repeat a password
    try:
        url = URL(text if _HAS_SCHEME.match(text) else f"https://{text}")
    except ValueError:
        raise SettingsError(f"'{shown}' is not a URL. Write it like https://example.org/page.") from None
    if not is_web(url.href) or text.startswith(("/", ".")):
        raise SettingsError(f"'{shown}' is not an http or https URL. Write it like https://example.org/page.")
    login = unquote(f"{url.username}:{url.password}") if url.username or url.password else ""
    address, _, fragment = url.href.partition("#")
    return with_route(_without_credentials(address), fragment), login


def origin_of(url: str) -> str:
    """Scheme, host and port of a URL that `resolve` or `typed_url` returned."""
    return url[: url.index("/", url.index("://") + 3)]


def host_of(url: str) -> str:
    """The host name, or the bare IP address, of a URL that `resolve` or `typed_url` returned."""
    authority = origin_of(url).partition("://")[2]
    return authority[1 : authority.index("]")] if authority.startswith("[") else authority.partition(":")[0]


def page_key(url: str) -> str:
    """One key for the spellings under which links name a stored page: `/a`, `/a/`, `/a.html`, `/a/index.html`."""
    parts = urlsplit(without_trackers(url))
    path = re.sub("//+", "/", unquote(parts.path))
    route = f"#{parts.fragment}" if is_route(parts.fragment) else ""
    return f"{parts.netloc}{_DEFAULT_PAGE.sub('', path)}?{parts.query}{route}"


def url_words(url: str, source: str) -> str:
    """The parts of a URL that aren't also in `source`, the URL of the page that links to it."""
    familiar = source.split("/")[2:-1]
    return _URL_FILLER.sub(" ", unquote(" ".join([part for part in url.split("/")[2:] if part not in familiar])))


class UrlLookup(Generic[T]):
    """Finds what belongs to a URL, by its exact spelling or else by `page_key`."""

    def __init__(self, by_url: Mapping[str, T]) -> None:
        self._by_url = by_url
        self._by_key = {page_key(url): value for url, value in by_url.items()}

    def get(self, url: str) -> T | None:
        return self._by_url[url] if url in self._by_url else self._by_key.get(page_key(url))


def file_url(path: Path) -> str:
    """The `file:` URL of a file, in its folder's real place."""
    return url_of_absolute(path.parent.resolve() / path.name)


def url_of_absolute(path: PurePath) -> str:
    text = path.as_posix()
    if isinstance(path, PureWindowsPath):
        # The prefix that lifts the limit on a path's length names the same file.
        text = re.sub(r"^//[?.]/(?=[a-z]:)", "", re.sub(r"(?i)^//[?.]/UNC/", "//", text), flags=re.IGNORECASE)
        if text.startswith("//"):
            server, _, rest = text[2:].partition("/")
            host = server.lower() if _PLAIN_HOST.fullmatch(server.lower()) else f"//{quote_path(server)}"
            return f"file://{host}/{quote_path(rest)}"
    return "file:///" + quote_path(text.lstrip("/"))


def path_of(url: str) -> Path:
    return Path(path_text(url, windows=os.name == "nt"))


def path_text(url: str, *, windows: bool) -> str:
    """The path that a `file:` URL names, with forward slashes."""
    text = os.fsdecode(unquote_to_bytes(url.removeprefix("file://")))
    if not text.startswith("/"):
        return f"//{text}"
    return text[1:] if windows and re.match("/[A-Za-z]:", text) else text


def quote_path(path: str) -> str:
    # The characters that browsers leave as they are, so that a link to the file spells its URL alike.
    return quote(os.fsencode(path), safe="/!$&'()*+,;=:@[]")
