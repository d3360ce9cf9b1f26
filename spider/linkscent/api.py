"""The public Python API, which docs/python.md describes. Every other module may change freely."""

from linkscent.classify.applying import Prediction, Training, classify, train_classifier
from linkscent.classify.classifier import Classifier
from linkscent.classify.saving import load_classifier
from linkscent.core.crawling import Page
from linkscent.core.errors import (
    CrawlError,
    DraftError,
    LinkscentError,
    ModelError,
    SettingsError,
    SourceError,
    StoreError,
)
from linkscent.core.feedback import Remark
from linkscent.corpus.copying import copy_database
from linkscent.corpus.export import export
from linkscent.corpus.feedback import give_feedback, learn_answers, list_feedback, undo_feedback, unmark
from linkscent.corpus.loading import IndexReport
from linkscent.corpus.models import load_model
from linkscent.corpus.results import prune, read_pages
from linkscent.corpus.training import train
from linkscent.crawl.explaining import Explanation, why
from linkscent.crawl.overview import Overview, overview
from linkscent.crawl.policies import Sighting
from linkscent.crawl.session import Crawl, crawl
from linkscent.crawl.status import Status, Stop
from linkscent.evaluate.crawls import CrawlEvaluation, evaluate_crawls
from linkscent.evaluate.demo import demo
from linkscent.evaluate.links import evaluate_links
from linkscent.evaluate.report import html_report
from linkscent.evaluate.segments import evaluate_segments
from linkscent.explore.clusters import Cluster
from linkscent.explore.collection import Collection
from linkscent.explore.mapping import PageMap, draw_map
from linkscent.explore.searching import Hit
from linkscent.explore.topics import PageTopics, Topic, Topics
from linkscent.indexing import index
from linkscent.keyphrases.loading import load_keyphrases
from linkscent.keyphrases.network import Keyphrase, Keyphrases
from linkscent.learn.model import Model
from linkscent.linker.diffs import diff
from linkscent.linker.drafts import Draft
from linkscent.linker.loading import forget_rejections, load_linker, reject
from linkscent.linker.markup import Suggestion, add_links
from linkscent.linker.plotting import plot_path
from linkscent.linker.segments import Segment, segment
from linkscent.linker.suggesting import Linker
from linkscent.mockweb import hazards
from linkscent.mockweb.generator import GeneratedWeb
from linkscent.mockweb.transport import MockWeb

__all__ = [
    "Classifier",
    "Cluster",
    "Collection",
    "Crawl",
    "CrawlError",
    "CrawlEvaluation",
    "Draft",
    "DraftError",
    "Explanation",
    "GeneratedWeb",
    "Hit",
    "IndexReport",
    "Keyphrase",
    "Keyphrases",
    "Linker",
    "LinkscentError",
    "MockWeb",
    "Model",
    "ModelError",
    "Overview",
    "Page",
    "PageMap",
    "PageTopics",
    "Prediction",
    "Remark",
    "Segment",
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
    "list_feedback",
    "load_classifier",
    "load_keyphrases",
    "load_linker",
    "load_model",
    "overview",
    "plot_path",
    "prune",
    "read_pages",
    "reject",
    "segment",
    "train",
    "train_classifier",
    "undo_feedback",
    "unmark",
    "why",
]
