"""Run the public robots.txt, URL and encoding test cases through the crawler's own code, and list each miss.

python benchmarks/conformance.py conformance.tar.xz
"""

import argparse
import ast
import asyncio
import codecs
import json
import re
import tarfile
from collections.abc import Iterator
from html import escape
from pathlib import Path

import httpx2

from linkscent.core.records import HTML, RawPage
from linkscent.core.urls import is_web, resolve
from linkscent.fetch.fetcher import HttpFetcher
from linkscent.fetch.robots import RobotsRules
from linkscent.parse.document import decode_text, parse

Case = tuple[str, object, object]  # what it is, what is expected, and what we give
STRINGS = r'(?:\s*"(?:[^"\\]|\\.)*")+'
FIELD = re.compile(rf"\b(robotstxt|testurl|useragent|additional_explanation):({STRINGS})|(\w+): (\w+)|(\}})")


def robots_expectations(text: str) -> Iterator[dict[str, bytes]]:
    fields = {}
    for name, strings, key, word, closing in FIELD.findall(text):
        if name:
            fields[name] = b"".join(ast.literal_eval(f"b{part}") for part in re.findall(r'"(?:[^"\\]|\\.)*"', strings))
        elif key:
            fields[key] = word.encode()
        elif closing and "expected_outcome" in fields:
            yield fields
            fields = {"robotstxt": fields["robotstxt"]}


def robots_cases(files: dict[str, bytes], google: bool) -> Iterator[Case]:
    for name, content in files.items():
        text = re.sub(rb"[\x80-\xff]", lambda byte: rb"\x%02x" % byte[0][0], content).decode()
        for case in robots_expectations(text) if name.endswith(".textproto") else ():
            if (case.get("test_type") == b"GOOGLE_SPECIFIC") == google:
                typed, agent = case["testurl"].decode(), case["useragent"].decode()
                refusal = RobotsRules(case["robotstxt"], agent=agent).refusal(resolve(typed, "http://example.com/")[0])
                about = f"{Path(name).stem}: {agent!r} asks for {typed!r} under {case['robotstxt']!r}"
                yield about, case["expected_outcome"].decode(), "DISALLOWED" if refusal else "ALLOWED"


def url_cases(files: dict[str, bytes]) -> Iterator[Case]:
    """Each input is the href of a page at its base. One that isn't http or https must give no link."""
    for case in json.loads(files["urltestdata.json"]):
        base = isinstance(case, dict) and (case["base"] or "ftp://base.example/")
        if base and not base.startswith("file:"):
            href, expected = case["input"], None
            if is_web(case.get("href", "")):
                expected = f"{case['protocol']}//{case['host']}/{case['href'].split('#')[0].split('/', 3)[3]}"
            if "\0" in href or href != href.encode(errors="replace").decode():  # HTML can't carry these
                found = resolve(href, base)
            else:
                found = next(
                    iter(parse(RawPage(base, f'<a href="{escape(href)}">x'.encode(), f"{HTML}; charset=utf-8")).links),
                    None,
                )
            yield f"{href!r} on {base}", expected, found and found[0]


def request_cases(files: dict[str, bytes]) -> Iterator[Case]:
    """Each of those URLs must be requested as it is."""

    def echo(request: httpx2.Request) -> httpx2.Response:
        return httpx2.Response(
            200, html=f"{request.url.scheme}://{request.headers['host']}{request.url.raw_path.decode()}"
        )

    for url in sorted({expected for _, expected, _ in url_cases(files) if expected}):
        yield url, url, asyncio.run(HttpFetcher(httpx2.MockTransport(echo)).fetch(url)).read().decode()


def encoding_cases(files: dict[str, bytes]) -> Iterator[Case]:
    for name, content in files.items():
        for case in content.split(b"#data\n")[1:] if name.endswith(".dat") else ():
            body, _, label = case.partition(b"\n#encoding\n")
            expected = label.split()[0].decode()
            # Undeclared ASCII reads alike in every encoding, so words are added that show which one is used.
            probe = " café crème brûlée".encode("cp1252") * (body.isascii() and expected.lower() == "windows-1252")
            found = decode_text(body + probe, HTML).encoding
            yield f"{name}: {body[:150]!r}", codecs.lookup(expected).name, codecs.lookup(found).name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    with tarfile.open(parser.parse_args().archive) as archive:
        files = {Path(member.name).name: archive.extractfile(member).read() for member in archive if member.isfile()}
    suites = {
        "robots.txt": robots_cases(files, google=False),
        "robots.txt, Google's own": robots_cases(files, google=True),
        "links": url_cases(files),
        "requests": request_cases(files),
        "encodings": encoding_cases(files),
    }
    for name, suite in suites.items():
        cases = list(suite)
        misses = [case for case in cases if case[1] != case[2]]
        print(f"{name}: {len(cases) - len(misses)} of {len(cases)}")
        for about, expected, found in misses:
            print(f"  {about}: expected {expected!r}, got {found!r}")


if __name__ == "__main__":
    main()
