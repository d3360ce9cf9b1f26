"""The public Python API, which is every name in `__all__`. Other modules may change between releases."""

from linkscent.classify.classifier import Classifier, load_classifier
from linkscent.classify.trainer import Prediction, Training, classify, train_classifier
from linkscent.core.errors import (
    CrawlError,
    DraftError,
    LinkscentError,
    ModelError,
    SettingsError,
    SourceError,
    StoreError,
)
from linkscent.core.records import Page, Remark
from linkscent.corpus.feedback import give_feedback, learn_answers, list_feedback, undo_feedback, unmark
from linkscent.corpus.importer import IndexReport
from linkscent.corpus.models import load_model
from linkscent.corpus.results import prune
from linkscent.corpus.trainer import train
from linkscent.crawl.explanation import Explanation, why
from linkscent.crawl.forecast import Forecast
from linkscent.crawl.history import CrawlSummary, IndexedSource, NextStep, list_crawls, list_sources
from linkscent.crawl.report import Overview, overview
from linkscent.crawl.runner import Crawl, crawl
from linkscent.crawl.status import Status, Stop
from linkscent.evaluate.backtests import LinkEvaluation, SegmentEvaluation, evaluate_links, evaluate_segments
from linkscent.evaluate.crawls import CrawlEvaluation, evaluate_crawls
from linkscent.evaluate.demo import Demo, demo
from linkscent.evaluate.report import html_report
from linkscent.explore.clusters import Cluster
from linkscent.explore.collection import Collection
from linkscent.explore.map import PageMap, draw_map
from linkscent.explore.search import Hit
from linkscent.explore.topics import PageTopics, Topic, Topics
from linkscent.export.changes import Removed
from linkscent.export.chunks import Chunk, chunks_of
from linkscent.export.exporter import Exported, copy_database, export
from linkscent.export.lists import Results, read_chunks, read_pages
from linkscent.index import index
from linkscent.keyphrases.network import Keyphrase, Keyphrases, load_keyphrases
from linkscent.linker.draft import Draft, Suggestion
from linkscent.linker.edits import add_links, diff
from linkscent.linker.folders import Refresh, refreshed
from linkscent.linker.link_checker import PageLink
from linkscent.linker.linker import Linker, forget_rejections, load_linker, reject, save_links
from linkscent.linker.report import LinkReport, link_report
from linkscent.linker.segmentation import Segment, plot_path, segment
from linkscent.mockweb import hazards
from linkscent.mockweb.generator import GeneratedWeb
from linkscent.mockweb.transport import MockWeb
from linkscent.model.factor_model import Model
from linkscent.ranking.policies import Sighting

__all__ = [
    "Chunk",
    "Classifier",
    "Cluster",
    "Collection",
    "Crawl",
    "CrawlError",
    "CrawlEvaluation",
    "CrawlSummary",
    "Demo",
    "Draft",
    "DraftError",
    "Explanation",
    "Exported",
    "Forecast",
    "GeneratedWeb",
    "Hit",
    "IndexReport",
    "IndexedSource",
    "Keyphrase",
    "Keyphrases",
    "LinkEvaluation",
    "LinkReport",
    "Linker",
    "LinkscentError",
    "MockWeb",
    "Model",
    "ModelError",
    "NextStep",
    "Overview",
    "Page",
    "PageLink",
    "PageMap",
    "PageTopics",
    "Prediction",
    "Refresh",
    "Remark",
    "Removed",
    "Results",
    "Segment",
    "SegmentEvaluation",
    "SettingsError",
    "Sighting",
    "SourceError",
    "Status",
    "Stop",
    "StoreError",
    "Suggestion",
    "Topic",
    "Topics",
    "Training",
    "add_links",
    "chunks_of",
    "classify",
    "copy_database",
    "crawl",
    "demo",
    "diff",
    "draw_map",
    "evaluate_crawls",
    "evaluate_links",
    "evaluate_segments",
    "export",
    "forget_rejections",
    "give_feedback",
    "hazards",
    "html_report",
    "index",
    "learn_answers",
    "link_report",
    "list_crawls",
    "list_feedback",
    "list_sources",
    "load_classifier",
    "load_keyphrases",
    "load_linker",
    "load_model",
    "overview",
    "plot_path",
    "prune",
    "read_chunks",
    "read_pages",
    "refreshed",
    "reject",
    "save_links",
    "segment",
    "train",
    "train_classifier",
    "undo_feedback",
    "unmark",
    "why",
]
