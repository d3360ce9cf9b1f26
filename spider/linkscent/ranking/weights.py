"""The evidence that ranks a link, and how far each kind is trusted before a crawl has tested it.

The weights were set by judgement, then refined by benchmarks/tune.py.
docs/internals/steering.md says what each feature is.
"""

from typing import NamedTuple

# Each source of evidence, as `why` names it.
SOURCES = {
    "words": "words of the phrase",
    "pretrained": "pretrained model",
    "adapted": "adapted model",
    "encoder": "sentence encoder",
    "neighbours": "neighbouring links",
    "exploration": "exploring, and likely hubs",
}


class Feature(NamedTuple):
    source: str
    with_encoder: float
    without_encoder: float
    spread: float  # how far a crawl may readily move its weight


FEATURES = {
    "anchor_words": Feature("words", 0.8, 1.9, 1),
    "context_words": Feature("words", 0.5, 1.3, 1),
    "closeness": Feature("pretrained", 0.9, 2.2, 1.3),
    "transition": Feature("pretrained", 0.5, 1.1, 1.3),
    "drought_transition": Feature("pretrained", 0.2, 0.4, 0.5),
    "refined_target": Feature("adapted", 8.2, 7.1, 5),
    "seen_flow": Feature("adapted", 1.3, 2.6, 3),
    "anchor_factors": Feature("adapted", 9.3, 13, 8),
    "context_factors": Feature("adapted", 5.9, 9, 7),
    "citing_factors": Feature("adapted", 0.4, 0.9, 1),
    "like_marked_pages": Feature("adapted", 15, 0, 10),
    "marked_factors": Feature("adapted", 2, 4, 2),
    "meaning": Feature("encoder", 1.9, 0, 3),
    "clear_meaning": Feature("encoder", 10, 0, 3),
    "meaning_without_a_list": Feature("encoder", 0, 0, 0),
    "heading_meaning": Feature("encoder", 2.7, 0, 2),
    "like_good_pages": Feature("encoder", 69, 0, 50),
    "like_good_anchors": Feature("encoder", 3.7, 0, 5),
    "source_reward": Feature("neighbours", 2.5, 2, 1),
    "lineage": Feature("neighbours", 0.7, 0.5, 1),
    "page_worth": Feature("neighbours", 0.1, 0.4, 2),
    "block_worth": Feature("neighbours", 0.3, 0.7, 2),
    "shape_worth": Feature("neighbours", 0.3, 0.1, 2),
    "prefix_worth": Feature("neighbours", 1.1, 2.5, 3),
    "prefix_promise": Feature("neighbours", 17, 8.8, 8),
    "barren_page": Feature("neighbours", 0.3, 0.4, 0.7),
    "barren_block": Feature("neighbours", 0.6, 0.7, 0.7),
    "barren_region": Feature("neighbours", 0.8, 0.8, 0.7),
    "after_repeats": Feature("neighbours", 4, 3, 0),
    "wasteful_page": Feature("neighbours", 3, 2, 0),
    "wasteful_region": Feature("neighbours", 3, 2, 0),
    "like_titles": Feature("words", 0, 0, 0),
    "block_like_titles": Feature("neighbours", 0, 0, 0),
    "inside_good_page": Feature("neighbours", 0, 0, 0),
    "untried_list": Feature("exploration", 0, 0, 0),
    "untried_page": Feature("exploration", 1, 0.6, 1),
    "in_content": Feature("exploration", -0.3, -0.4, 1),
    "linking_pages": Feature("exploration", 0, 0, 0.4),
    "folder": Feature("exploration", 0.1, 0, 1),
    "few_levels": Feature("exploration", -0.1, -0.1, 0.4),
    "near_a_seed": Feature("exploration", -0.3, 0, 1),
    "drought_untried_region": Feature("exploration", 0, 0.4, 1),
    "drought_folder": Feature("exploration", 0.7, 1.2, 1),
    "drought_few_levels": Feature("exploration", 0.4, 0.3, 0.4),
    "drought_near_a_seed": Feature("exploration", 0.7, 1, 1),
    "drought_hub_meaning": Feature("exploration", 3.1, 0, 3),
    "opening_near_a_seed": Feature("exploration", 5.9, 2.1, 4),
    "opening_early_on_page": Feature("exploration", 0.6, 0.2, 0.7),
    "opening_hub_meaning": Feature("exploration", 11, 0, 5),
}
# What differs in a crawl by example, whose pages may be of one kind and not link to each other.
BY_EXAMPLE = {
    "like_titles": Feature("words", 8, 4, 5),
    "clear_meaning": Feature("encoder", 5, 0, 3),
    "meaning_without_a_list": Feature("encoder", 8, 0, 5),
    "block_like_titles": Feature("neighbours", 14, 7, 7),
    "source_reward": Feature("neighbours", 0.5, 0.5, 1),
    "lineage": Feature("neighbours", 0, 0, 1),
    "inside_good_page": Feature("neighbours", -2, -2, 2),
    "page_worth": Feature("neighbours", 1, 1, 2),
    "block_worth": Feature("neighbours", 8, 8, 4),
    "shape_worth": Feature("neighbours", 2, 2, 2),
    "prefix_promise": Feature("neighbours", 6, 3, 8),
    "untried_list": Feature("exploration", 1, 1, 1),
    "untried_page": Feature("exploration", 0, 0, 1),
}
GUIDED = ("like_marked_pages", "marked_factors")  # 0 until there is feedback

# Logistic weights, with and without the encoder. A page's relevance rests on its own text alone, so that the
# crawl can't reward its own guesses. Its score also takes in what the crawl has learned.
RELEVANCE = {
    "bias": (-3.4, -2.87),
    "page_words": (1.5, 2.3),
    "opening_words": (1.8, 3.1),
    "closeness": (1.9, 3.4),
    "meaning": (6.5, 0),
}
SCORE = {
    "bias": (-7.28, -4.19),
    "page_words": (0.17, 3.15),
    "opening_words": (0.71, 2.33),
    "closeness": (1.43, 0.43),
    "meaning": (3.18, 0),
    "like_best_points": (2.94, 2.73),
    "like_best_vectors": (2.31, 0),
    "local_factors": (0.6, 0.77),
    "prefix_promise": (7.57, 0),
    "source_reward": (1.38, 1.02),
}
