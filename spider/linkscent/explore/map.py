"""A map of the pages. Each topic is a circle near similar topics, and holds the pages whose largest topic it is.

A page lies toward its other topics, and the farther from its circle's centre, the more it is about them.
"""

from dataclasses import dataclass

import numpy as np

from linkscent.core.arrays import Floats, Ints, unit_length
from linkscent.explore.topics import Topics

FILLED_SHARE = 0.4  # of the map's area
SPREADS = 0.3, 0.2  # the circles' standard deviation, across and down
SPREADING_STEPS = 200
FLOWS_PER_TOPIC, MIN_FLOW, PRIOR_LINKS = 2, 0.02, 10
RING_PAGES = 2.5  # the width of a ring, in pages
_GOLDEN_ANGLE = 2.399963


@dataclass(frozen=True)
class PageMap:
    """A layout of pages and topics, with coordinates from 0 to 1.

    Each topic is a circle, and each page is a point in the circle of its largest topic. For each page of `urls` and
    `titles`, `places` has its x and y, and `homes` the number of that topic. `islands` has each circle's x, y and
    radius. `flows` has the strongest flows of links, the largest first: the two topics' numbers, and about what share
    of the first one's links that is.
    """

    urls: list[str]
    titles: list[str]
    places: Floats
    homes: Ints
    islands: Floats
    flows: list[tuple[int, int, float]]


def draw_map(topics: Topics) -> PageMap:
    """Lay out the pages of `topics`, as `Collection.topics` returns them, and return a `PageMap`."""
    shares, matrices = topics.shares, topics.matrices
    main_topics = shares.argmax(axis=1)
    sizes = np.bincount(main_topics, minlength=len(topics))
    radii = np.sqrt(FILLED_SHARE * (sizes + 0.5) / len(main_topics) / np.pi)
    centres = _spread(_lay_out(topics.centres), radii)
    positions = np.zeros((len(main_topics), 2))
    for topic, centre in enumerate(centres):
        own = np.flatnonzero(main_topics == topic)
        leaning = shares[own] @ unit_length(centres - centre)
        positions[own] = centre + radii[topic] * _fill_disc(shares[own, topic], leaning)
    low, high = (centres - radii[:, None]).min(axis=0), (centres + radii[:, None]).max(axis=0)
    scale = 1 / (high - low).max()
    circles = np.column_stack([(centres - (low + high) / 2) * scale + 0.5, radii * scale])
    flow = topics.flow * (1 - np.eye(len(topics))) / (topics.flow.sum(axis=1, keepdims=True) + PRIOR_LINKS)
    strongest = [(m, n) for m, row in enumerate(flow) for n in np.argsort(-row)[:FLOWS_PER_TOPIC] if row[n] >= MIN_FLOW]
    listed = topics.is_listed
    return PageMap(
        [matrices.urls[page] for page in topics.rows[listed]],
        [matrices.titles[page] for page in topics.rows[listed]],
        ((positions[listed] - (low + high) / 2) * scale + 0.5).astype(np.float32),
        (main_topics[listed] + 1).astype(np.int32),
        circles.astype(np.float32),
        sorted(((m + 1, int(n) + 1, float(flow[m, n])) for m, n in strongest), key=lambda flow: -flow[2]),
    )


def _lay_out(centres: Floats) -> Floats:
    from sklearn.manifold import TSNE

    count = len(centres)
    turns = _GOLDEN_ANGLE * np.arange(count)
    positions = np.sqrt(np.arange(count) + 0.5)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    if count > 6 and centres.shape[1] > 2:
        layout = TSNE(perplexity=min(count / 4, 15), method="exact", max_iter=500, random_state=0)
        positions = layout.fit_transform(unit_length(centres - centres.mean(axis=0))) + 1e-3 * positions
    # Turned so that it is wider than tall, as screens are.
    positions -= positions.mean(axis=0)
    positions = positions @ np.linalg.eigh(positions.T @ positions)[1][:, ::-1]
    return np.asarray(positions / np.maximum(positions.std(axis=0), 1e-6) * SPREADS, np.float32)


def _spread(centres: Floats, radii: Floats) -> Floats:
    """Push overlapping circles apart."""
    room = 1.12 * (radii[:, None] + radii)
    for _ in range(SPREADING_STEPS):
        offsets = centres[:, None] - centres
        overlaps = np.maximum(room - np.linalg.norm(offsets, axis=2), 0)
        centres = centres + (0.4 * overlaps[:, :, None] * unit_length(offsets)).sum(axis=1)
    return centres


def _fill_disc(purity: Floats, leaning: Floats) -> Floats:
    """Evenly spaced positions in the unit disc, on a Fermat spiral, given out ring by ring in order of direction."""
    ranks = np.arange(len(purity))
    reach, turns = np.sqrt((ranks + 0.5) / max(len(ranks), 1)), (_GOLDEN_ANGLE * ranks) % (2 * np.pi)
    rings = (np.sqrt(ranks) / RING_PAGES).astype(int)
    inward = np.argsort(-purity, kind="stable")
    directions = np.arctan2(leaning[inward, 1], leaning[inward, 0]) % (2 * np.pi)
    slots = np.empty(len(ranks), int)
    slots[inward[np.lexsort((directions, rings))]] = np.lexsort((turns, rings))
    return np.asarray(reach[slots, None] * np.column_stack([np.cos(turns[slots]), np.sin(turns[slots])]), np.float32)
