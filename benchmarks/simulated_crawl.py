"""A crawl in memory, on the crawler's own ranker, that records what there is to learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkscent.ranking.joint_features import uniformity
from linkscent.ranking.link_features import extract_link_features, pool_links
from linkscent.ranking.links import LinkBatch, SourcePage, best_links
from linkscent.ranking.query import Query
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.relevance import ExamplePage, ExampleRelevance
from linkscent.ranking.weights import Mode, Weights
from training_webs import Task, TrainingWeb

IN_FLIGHT, RERANKED, EXAMPLES = 2, 1000, 8
OPENING, RECORDED_SHARE = 8, 0.12  # the first choices decide where a crawl goes, so all of those are recorded
RECORDED_BEST, RECORDED_OTHERS = 80, 80
LIST_VALUE, GATEWAY_VALUE, RICH_HUB = 0.5, 1, 5


class Choice(NamedTuple):
    """The best queued links and a sample of the others, at one moment."""

    features: np.ndarray  # (links, features)
    values: np.ndarray
    stands_for: np.ndarray  # how many queued links each one represents
    uniformity: float


@dataclass
class Record:
    web: str
    task: Task
    examples: list[int]
    hits: np.ndarray  # whether each page fetched was on topic
    possible: int  # the most that there could have been
    scores: np.ndarray
    pages: np.ndarray  # the features of each
    choices: list[Choice]


def make_ranker(web: TrainingWeb, task: Task, mode: Mode, weights: Weights, examples: list[int], without=()) -> Ranker:
    liked = [ExamplePage(*web.counted(number), liked=True) for number in examples]
    encoder = web.encoder if mode.with_encoder and "encoder" not in without else None
    query = Query(task.phrase, web.model, encoder, [it.document.title for it in liked], weights=weights)
    return Ranker(query, ExampleRelevance(query, liked) if liked else None, without)


def draw_examples(task: Task, rng: np.random.Generator) -> list[int]:
    wanted = np.flatnonzero(task.wanted)
    return rng.choice(wanted, min(EXAMPLES, len(wanted) // 3), replace=False).tolist()


def crawl(
    web: TrainingWeb,
    task: Task,
    ranker: Ranker,
    unavailable: list[int],
    rng: np.random.Generator | None = None,
    watch: Callable[[np.ndarray, np.ndarray], None] = lambda fetched, waiting: None,
) -> Record:
    """With `rng`, it records some of its choices. After each page, `watch` is given the priorities of the URLs."""
    query = ranker.query
    links, priorities = np.zeros(len(web), ranker.dtype["link"]), np.full(len(web), -np.inf)
    taken, depths = np.zeros(len(web), bool), np.zeros(len(web), int)
    in_flight, order, choices = list(task.seeds), [], []
    taken[in_flight + unavailable] = True
    while in_flight and len(order) < task.budget:
        order.append(page := in_flight.pop(0))
        document = web.document(page)
        counts = [web.counted(page).counts] if ranker.relevance.needs_counts else ()
        ranker.learn(features := ranker.extract([document], counts), links[[page]])
        if is_updated := ranker.is_update_due:
            ranker.update()
        # As in a real crawl, a menu's links count only the first time.
        found = {web.numbers[url]: link for url, link in best_links(document).items() if url in web.numbers}
        found = {
            at: it for at, it in found.items() if not taken[at] and (it.start is not None or not links["pages"][at])
        }
        targets = np.array(list(found), int)
        source = SourcePage(document, [*found.values()], depths[page])
        batch = LinkBatch(query, [source], features, ranker.mode.with_encoder, not ranker.is_early)
        new, fresh = extract_link_features(batch), links["pages"][targets] == 0
        ranker.groups.add_urls(new[fresh])
        depths[targets[fresh]] = depths[page] + 1
        links[targets] = pool_links(links[targets], new, np.arange(len(new)), query.model.factors)
        queued = np.flatnonzero(~taken & (links["pages"] > 0))
        if is_updated:
            targets = np.union1d(targets, queued[np.argsort(-priorities[queued])[:RERANKED]])
        priorities[targets] = ranker.feature_matrix(links[targets]) @ ranker.weights
        queued = queued[np.argsort(-priorities[queued], kind="stable")]
        watch(priorities[order], np.append(priorities[in_flight], priorities[queued]))
        if rng and len(queued) > 1 and (len(order) <= OPENING or rng.random() < RECORDED_SHARE):
            choices.append(_choice(web, task.wanted & ~taken, ranker, links, queued, rng))
        for best in queued[: max(IN_FLIGHT - len(in_flight), 0)].tolist():
            in_flight.append(best)
            taken[best] = True
    possible = min(task.wanted.sum() - len(unavailable), task.budget)
    return Record(
        web.name, task, unavailable, task.wanted[order], possible, ranker.scores, ranker.history.copy(), choices
    )


def _choice(web: TrainingWeb, left: np.ndarray, ranker: Ranker, links: np.ndarray, queued: np.ndarray, rng) -> Choice:
    """A link is worth 1 if its page is on topic. It gains if that page lists others, or leads to unseen ones."""
    best, rest = queued[:RECORDED_BEST], queued[RECORDED_BEST:]
    others = rng.choice(rest, min(RECORDED_OTHERS, len(rest)), replace=False)
    sample = np.concatenate([best, others])
    stands_for = np.where(np.arange(len(sample)) < len(best), 1, len(rest) / max(len(others), 1))
    onward = web.links[sample]
    good = onward @ left
    hub = (1 - np.exp(-good / RICH_HUB)) * np.sqrt(good / np.maximum(np.diff(onward.indptr), 1))
    unseen = 1 - np.exp(-(onward @ (left & (links["pages"] == 0))) / RICH_HUB)
    values = (left[sample] + LIST_VALUE * hub + GATEWAY_VALUE * unseen).astype(np.float32)
    features = ranker.feature_matrix(links[sample]).copy()
    return Choice(features, values, stands_for, uniformity(ranker.query, ranker.history))
