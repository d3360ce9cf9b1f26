import asyncio
import inspect
import io
from dataclasses import replace

from helpers import BIRDS, html, site, stored
from linkscent import api
from linkscent.core.settings import CrawlSettings
from linkscent.crawl.plan import Components
from linkscent.crawl.runner import crawl_with


def test_every_setting_is_a_keyword():
    assert CrawlSettings.model_fields.keys() <= inspect.signature(api.crawl).parameters.keys()


def test_another_fetcher_gets_the_crawls_politeness_parsing_and_store(db):
    class Renderer:
        """Stands for a browser: it fills in a page that has only a script."""

        def __init__(self, http):
            self.http = http

        async def fetch(self, url, purpose="page", earlier=()):
            response = await self.http.fetch(url, purpose, earlier)
            body = response.read()
            rendered = html("Owls", BIRDS, ["/more", "/private"]).encode() if b"<script" in body else body
            return replace(response, body=io.BytesIO(rendered))

    async def run():
        settings = CrawlSettings(phrase="birds", seeds="a.example")
        return [page.title async for page in crawl_with(settings, db, Components(transport=web, wrap_fetcher=Renderer))]

    web = site(
        {"/": "<script src=app.js></script>", "/more": html("More"), "/robots.txt": "User-agent: *\nDisallow: /p"}
    )
    assert asyncio.run(run()) == ["Owls", "More"]
    assert (stored(db)["https://a.example/"].on_topic, len(web.requests)) == (True, 2)
