"""Brings the priorities of queued URLs up to date, a bounded number at a time."""

import numpy as np

from linkscent.ranking.policies import Policy
from linkscent.ranking.ranker import Ranker
from linkscent.store.frontier import Frontier, Queued

RESCORED_BEST, RESCORED_OTHERS = 2000, 1000  # at each revision
# A new priority is written if it could be among the next few chosen, or has moved far.
CONTENDERS, FAR = 150, 1.0


class Requeuer:
    """Call it in a transaction."""

    def __init__(self, learner: Ranker, policy: Policy, frontier: Frontier) -> None:
        self._learner, self._policy, self._frontier = learner, policy, frontier
        self._swept_to = 0

    async def rescore_some(self) -> None:
        if self._policy.learns:
            rows = await self._frontier.best_queued(RESCORED_BEST)
            if len(rows) == RESCORED_BEST:
                rows = list({row.id: row for row in rows + await self._next_in_turn()}.values())
            await self._rescore(rows)

    async def rescore_all(self) -> None:
        while self._policy.learns and (rows := await self._next_in_turn()):
            await self._rescore(rows)

    async def _next_in_turn(self) -> list[Queued]:
        rows = await self._frontier.queued_after(self._swept_to, RESCORED_OTHERS)
        self._swept_to = rows[-1].id if rows else 0
        return rows

    async def _rescore(self, rows: list[Queued]) -> None:
        if not rows:
            return
        parts = self._policy.parts(self._learner.clues([row.clue for row in rows]))
        old, new = np.array([row.priority for row in rows]), parts.sum(axis=1)
        bar = np.sort(new)[-CONTENDERS:][0]
        worth_writing = np.flatnonzero((np.maximum(old, new) >= bar) | (np.abs(new - old) > FAR))
        await self._frontier.reprioritise([(rows[at].id, parts[at].tolist()) for at in worth_writing])
