"""The scores of the remembered pages as the store has them, and the counts that follow from those."""

from collections import deque
from collections.abc import Sequence

from linkscent.core.records import ON_TOPIC
from linkscent.crawl.status import Status
from linkscent.ranking.page_features import REMEMBERED_PAGES
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.reward import WASTED
from linkscent.store.frontier import Entry
from linkscent.store.page_features import StoredLesson

SCORE_STEP = 0.005


class Ratings:
    def __init__(self, learner: Ranker, status: Status) -> None:
        self._learner, self._status, self._stored = learner, status, status.recent_scores
        self._stored.clear()  # a worker that lost its server may have scores that were never committed
        self._urls: deque[str] = deque(maxlen=REMEMBERED_PAGES)  # one for each of the learner's lessons

    def recall(self, lessons: Sequence[StoredLesson]) -> None:
        self._urls.extend(lesson.url for lesson in lessons)
        self._stored |= {lesson.url: lesson.score for lesson in lessons if lesson.score is not None}

    def retract(self, entry: Entry) -> None:
        """A refresh has replaced or dropped this page, if there was one."""
        if entry.relevance:
            self._stored.pop(entry.lead.url, None)
            self._status.pages -= 1
            counted = entry.relevance.score >= ON_TOPIC and entry.reward != WASTED
            self._status.on_topic -= self._learner.verdicts.get(entry.lead.url, counted)

    def update(self, new_urls: Sequence[str], revised: bool) -> dict[str, float]:
        """Call once the learner has the new pages. Returns their scores, and those of others that have moved."""
        status, learner, new = self._status, self._learner, set(new_urls)
        self._urls.extend(new_urls)
        scores, rewards = learner.scores().tolist(), learner.lessons["reward"].tolist()
        latest = dict(zip(self._urls, zip(scores, rewards, strict=True), strict=True))
        changed = {}
        for url, (score, reward) in latest.items():
            if url in new or (revised and url in self._stored):
                before = self._stored.get(url, -1)
                crossed = (score >= ON_TOPIC) - (before >= ON_TOPIC)
                verdict = learner.verdicts.get(url)
                status.on_topic += crossed * (reward > WASTED) if verdict is None else verdict and url in new
                if url in new or crossed or abs(score - before) > SCORE_STEP:
                    changed[url] = score
                if url in new and score >= ON_TOPIC and reward > 0:
                    status.last_find = status.requests
        status.pages += len(new)
        self._stored |= changed
        for url in self._stored.keys() - latest.keys():
            del self._stored[url]
        return changed
