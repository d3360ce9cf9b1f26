"""Which proxy the environment's variables name for a URL."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network

import httpx2


def proxy_variable(url: httpx2.URL) -> str | None:
    """The name of the variable that holds the URL's proxy, or None if it is to be requested directly."""
    variable = _variable(f"{url.scheme}_proxy") or _variable("all_proxy")
    if variable and (exceptions := _variable("no_proxy")):
        entries = os.environ[exceptions].lower().replace(",", " ").split()
        return None if any(_covers(entry, url) for entry in entries) else variable
    return variable


def _variable(name: str) -> str | None:
    """As it is spelt in the environment, if it has a value. Lower case comes first, even if it is empty."""
    # Under CGI, any client can set HTTP_PROXY by sending a Proxy header.
    if name not in os.environ and not (name == "http_proxy" and "REQUEST_METHOD" in os.environ):
        name = name.upper()
    return name if os.environ.get(name, "").strip() else None


def _covers(entry: str, url: httpx2.URL) -> bool:
    """An entry of no_proxy is `*`, a domain with its subdomains, an address or a network. It may have a port."""
    host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    name = entry.removesuffix(f":{port}").strip("[]").lstrip("*.")
    return entry == "*" or f".{host}".endswith(f".{name}")
