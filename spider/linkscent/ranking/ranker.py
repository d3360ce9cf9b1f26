"""Learns from each fetch, and ranks links by what it has learned. The cost of both is bounded."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.records import Document
from linkscent.model.points import weighted_sums
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking import reward
from linkscent.ranking.feedback import Guidance
from linkscent.ranking.group_statistics import Tallies
from linkscent.ranking.link_features import VECTOR_SCALE, Clues, clue_type
from linkscent.ranking.local_factors import FIRST_FIT, LocalFactors, last_fit
from linkscent.ranking.online_weights import trusted_weights
from linkscent.ranking.page_features import REMEMBERED_PAGES, Lessons, lesson_type, read_lessons
from linkscent.ranking.query import Query
from linkscent.ranking.relevance import Example, ExampleTaste, Taste
from linkscent.ranking.value_models import RECENT_PAGES, Beliefs, drought_of
from linkscent.ranking.weights import BY_EXAMPLE, FEATURES, GUIDED, RELEVANCE, SCORE, SOURCES

MAX_PAGES_BETWEEN_REVISIONS, CAREFUL_PAGES = 128, 128
OPENING_PAGES = 24
CHANCE_MEANING = 0.25  # unrelated texts reach cosines up to this
HUB_WORDS = "browse all categories and sections"


class Ranker:
    """`without` names what to leave out: any of SOURCES, or "trust" to keep the weights as they start."""

    def __init__(self, topic: Query, without: Collection[str] = ()) -> None:
        self.topic, self._without = topic, without
        self.clue_type = clue_type(len(topic.vector))
        self.tallies, self._beliefs = Tallies(), Beliefs()
        column, features = 0 if topic.encoder else 1, (FEATURES | BY_EXAMPLE if topic.titles else FEATURES).values()
        used = np.array([feature.source not in without for feature in features], np.float32)
        self.prior = used * np.array([(it.with_encoder, it.without_encoder)[column] for it in features], np.float32)
        self._spreads = used * np.array([feature.spread for feature in features], np.float32)
        self._sources = np.array([[one.source == name for name in SOURCES] for one in FEATURES.values()], np.float32)
        self._relevance, self._score = ({name: pair[column] for name, pair in it.items()} for it in (RELEVANCE, SCORE))
        self._transition, self._hub = topic.link_values(), topic.encode([HUB_WORDS])[0]
        self.verdicts: Mapping[str, bool] = {}
        self.refits = True  # False where workers take turns at that
        self.taste: Taste | None = None
        self._guidance: Guidance | None = None
        self.recall(np.zeros(0, lesson_type(topic.model.factors, len(topic.vector))), 0)

    def take_examples(self, examples: Sequence[Example]) -> None:
        """Reward pages like the liked ones, in place of those that match the phrase."""
        lessons = read_lessons(self.topic, [example.document for example in examples])
        self.taste = ExampleTaste(self.topic, examples, lessons, self._phrase_odds(lessons))

    def guide(self, verdicts: Mapping[str, bool], marked: Sequence[Example]) -> None:
        """Follow the user's verdicts on URLs, and learn from these marked pages. Call it before the crawl's pages."""
        self.verdicts = verdicts
        if marked:
            documents, traits, good = zip(*marked, strict=True)
            lessons = self.read(documents, traits)
            self._guidance = Guidance(lessons, good, self._own_odds(lessons))

    def read(self, documents: Sequence[Document], traits: Sequence[PageCounts] = ()) -> Lessons:
        """`traits` are needed only with a taste."""
        lessons = read_lessons(self.topic, documents)
        if self.taste:
            lessons["views"] = self.taste.views(documents, traits, lessons)
        if self._guidance:
            lessons["guided"] = self._guidance.shift(lessons)
        lessons["verdict"] = [{None: 0, True: 1, False: -1}[self.verdicts.get(it.url)] for it in documents]
        return lessons

    def recall(self, lessons: Lessons, pages: int) -> None:
        """Go on from the latest lessons of a crawl that has had `pages` in all. Fill `tallies` first."""
        # Twice the room, so that the old lessons are moved out only once in a while.
        self._room = np.zeros(2 * REMEMBERED_PAGES, lessons.dtype)
        self._room[: len(lessons)], self._end = lessons, len(lessons)
        self.pages, self._fitted_at = pages, 0
        self.local: LocalFactors | None = None
        self._placed_by: LocalFactors | None = None  # the factors that `_local_points` are in
        self._local_points = np.zeros((0, 0), np.float32)
        self._revised_at = 0
        self.revise()

    @property
    def lessons(self) -> Lessons:
        return self._room[max(0, self._end - REMEMBERED_PAGES) : self._end]

    def clues(self, stored: Sequence[bytes]) -> Clues:
        """A seed's is stored empty."""
        blank = bytes(self.clue_type.itemsize)
        return np.frombuffer(b"".join([clue or blank for clue in stored]), self.clue_type)

    def learn(self, lessons: Lessons, clues: Clues) -> None:
        """Complete pages' lessons in place, and remember them. `clues` is what had been known of their URLs."""
        lessons["clue"], lessons["features"] = clues, self.features(clues)
        chances = reward.chance(self._own_odds(lessons) + lessons["guided"])
        lessons["relevance"] = np.where(lessons["verdict"], lessons["verdict"] > 0, chances)
        lessons["reward"] = reward.rewards(lessons, self.lessons)
        self.tallies.add_outcomes(clues, lessons["reward"])
        self._remember(lessons)

    def _remember(self, lessons: Lessons) -> None:
        if self._end + len(lessons) > len(self._room):
            self._room[:REMEMBERED_PAGES], self._end = self.lessons, REMEMBERED_PAGES
        self._room[self._end : self._end + len(lessons)] = lessons
        self._end, self.pages = self._end + len(lessons), self.pages + len(lessons)

    @property
    def revision_due(self) -> bool:
        """After every page at first, and more seldom as each page adds less."""
        interval = self.pages // (32 if self.pages < CAREFUL_PAGES else 8)
        return self.pages - self._revised_at >= min(max(1, interval), MAX_PAGES_BETWEEN_REVISIONS)

    def hear(self, lessons: Lessons, pages: int) -> None:
        """Remember the latest lessons of `pages` that other workers have learned from."""
        self.tallies.add_outcomes(lessons["clue"], lessons["reward"])
        self._remember(lessons)
        self.pages += pages - len(lessons)

    def refit(self, due: int) -> None:
        """Fit new factors to the pages up to this one."""
        if "adapted" not in self._without:
            self.adopt(LocalFactors.fit(self.lessons[: max(len(self.lessons) - (self.pages - due), FIRST_FIT)]), due)

    def adopt(self, local: LocalFactors, due: int) -> None:
        self.local, self._fitted_at, self._placed_by = local, due, None

    def revise(self) -> None:
        lessons, unplaced = self.lessons, min(self.pages - self._revised_at, len(self.lessons))
        if self.refits and last_fit(self.pages) > self._fitted_at:
            self.refit(last_fit(self.pages))
        if not self.local:
            self._local_points = np.zeros((len(lessons), 0), np.float32)
        elif self._placed_by is not self.local:
            self._local_points, self._placed_by = self.local.fold_in(lessons), self.local
        elif unplaced:
            self._local_points = np.vstack([self._local_points, self.local.fold_in(lessons[-unplaced:])])[
                -len(lessons) :
            ]
        self._beliefs.revise(lessons, self.local, self._local_points)
        spreads = self._spreads * ("trust" not in self._without)
        self.weights = trusted_weights(self.prior, spreads, lessons, self.tallies)
        # 1 until good pages come from blocks that keep paying, since a lone good page says little of where more are.
        recent = lessons[-RECENT_PAGES:]
        listed = np.maximum(recent["reward"], 0) * np.clip(3 * self.tallies.worth(recent["clue"]["block"]), 0, 1)
        self._lack_of_a_list = drought_of(listed)
        self._revised_at = self.pages

    def page_evidence(self) -> dict[str, Floats]:
        """For each remembered page. One that came since the last revision has no new factors yet."""
        lessons = self.lessons
        unplaced = min(self.pages - self._revised_at, len(lessons))
        points = np.pad(self._local_points, [(0, unplaced), (0, 0)])[-len(lessons) :]
        return reward.own_evidence(self.topic, lessons) | reward.crawl_evidence(lessons, points, self.tallies)

    def scores(self) -> Floats:
        """The chance that each remembered page is on topic. Its own verdict is left out, since that may be undone."""
        lessons, own = self.lessons, self._own_odds(self.lessons)
        informed = own if self.taste else reward.log_odds(self._score, self.page_evidence())
        guided = lessons["guided"] * (lessons["verdict"] == 0)
        return reward.score(lessons, own + guided, informed + guided)

    def _own_odds(self, lessons: Lessons) -> Floats:
        if not self.taste:
            return self._phrase_odds(lessons)
        return self.taste.odds(
            *(np.column_stack([it["views"], self._phrase_odds(it)]) for it in (lessons, self.lessons))
        )

    def _phrase_odds(self, lessons: Lessons) -> Floats:
        return reward.log_odds(self._relevance, reward.own_evidence(self.topic, lessons))

    def parts(self, clues: Clues) -> Floats:
        """(URLs, SOURCES): what each source adds to each URL's priority."""
        return self.features(clues) * self.weights @ self._sources

    def features(self, clues: Clues) -> Floats:
        """(URLs, FEATURES)."""
        topic, tallies, points = self.topic, self.tallies, clues["point"]
        worth, promise, region = tallies.by_prefix(clues["prefixes"])
        near = np.sqrt(points["share"].astype(np.float32) * topic.point[points["factor"]]).sum(axis=1)
        transition = weighted_sums(points, self._transition)
        # A page at a site's root is as likely a hub as a folder is.
        folder = np.maximum(clues["folder"], clues["levels"] <= 1)
        hub_meaning = clues["vector"].astype(np.float32) @ self._hub / VECTOR_SCALE
        drought = self._beliefs.drought
        # A look round the seeds' own links pays back over the whole crawl, so it is worth most at the start.
        opening = drought * math.exp(-self._revised_at / OPENING_PAGES)
        clear_meaning = np.maximum(clues["meaning"] - CHANCE_MEANING, 0)
        columns = {
            **self._beliefs.about(clues),
            **(self._guidance.about(clues) if self._guidance else dict.fromkeys(GUIDED, np.zeros(len(clues)))),
            "untried_page": tallies.doubt(clues["source"]),
            "untried_list": clues["block_size"] * np.sqrt(tallies.doubt(clues["block"])),
            "inside_good_page": clues["inside_source"] * clues["source_reward"],
            "folder": folder,
            "few_levels": -clues["levels"],
            "near_a_seed": clues["nearness"],
            "drought_untried_region": drought * tallies.doubt(region) * (region > 0),
            "drought_folder": drought * folder,
            "drought_few_levels": drought * -clues["levels"],
            "drought_near_a_seed": drought * clues["nearness"],
            "drought_hub_meaning": drought * hub_meaning,
            # Far from the topic, values are small, and it is their ratios that point the way.
            "drought_transition": drought * topic.known_share * np.log(transition + 0.02),
            "opening_near_a_seed": opening * clues["nearness"],
            "opening_early_on_page": opening * -clues["position"],
            "opening_hub_meaning": opening * hub_meaning,
            "clear_meaning": clear_meaning,
            "meaning_without_a_list": self._lack_of_a_list * clear_meaning,
            "closeness": topic.known_share * near + (1 - topic.known_share) * clues["anchor_words"],
            "transition": topic.known_share * transition,
            "page_worth": tallies.worth(clues["source"]),
            "block_worth": tallies.worth(clues["block"]),
            "shape_worth": tallies.worth(clues["shape"]),
            "prefix_worth": worth,
            "prefix_promise": promise,
            "barren_page": -tallies.shortfall(clues["source"]),
            "barren_block": -tallies.shortfall(clues["block"]),
            "barren_region": -tallies.shortfall(region),
            "after_repeats": -clues["after_repeats"] * (clues["after_repeats"] + 1),  # one may be chance
            "wasteful_page": -tallies.waste(clues["source"]),
            "wasteful_region": -tallies.waste(region),
            "linking_pages": np.log1p(clues["pages"]),
        }
        return np.array([columns[name] if name in columns else clues[name] for name in FEATURES], np.float32).T
