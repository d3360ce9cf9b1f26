"""The public Python API, which docs/python.md describes. Every other module may change freely."""

from linkscent.core.crawling import Page
from linkscent.core.errors import CrawlError, LinkscentError, ModelError, SettingsError, SourceError, StoreError
from linkscent.corpus.indexing import IndexReport, index, train
from linkscent.corpus.models import load_model
from linkscent.corpus.results import export, read_pages
from linkscent.crawl.explaining import Explanation, why
from linkscent.crawl.session import Crawl, crawl
from linkscent.crawl.status import Status, Stop
from linkscent.evaluate.demo import demo
from linkscent.learn.model import Model
from linkscent.mockweb.generator import GeneratedWeb
from linkscent.mockweb.transport import MockWeb

__all__ = [
    "Crawl",
    "CrawlError",
    "Explanation",
    "GeneratedWeb",
    "IndexReport",
    "LinkscentError",
    "MockWeb",
    "Model",
    "ModelError",
    "Page",
    "SettingsError",
    "SourceError",
    "Status",
    "Stop",
    "StoreError",
    "crawl",
    "demo",
    "export",
    "index",
    "load_model",
    "read_pages",
    "train",
    "why",
]
