"""The map from the words of questions to the words of their answers, through latent topics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Sparse, largest, unit_rows
from linkscent.core.settings import FitSettings
from linkscent.corpus.trainer import fit_factors
from linkscent.model.em import fold_in
from linkscent.model.factor_model import SHORT_TEXT_ITERATIONS
from linkscent.text.tfidf import Vocabulary
from linkscent.text.tokens import terms

MAX_TOPICS, ANSWER_TERMS = 256, 100


@dataclass(frozen=True)
class AnswerMap:
    """The joint model of content and links, with a question's words for content and its answer's for links."""

    vocabulary: Vocabulary  # of the questions
    asked: Floats  # P(question term | z)
    answered: Floats  # P(answer term | z), over the collection's terms

    @classmethod
    async def fit(cls, pairs: Sequence[tuple[str, str]], of_answers: Vocabulary) -> Self:
        questions = [terms(question) for question, _ in pairs]
        known, uses = np.unique([term for question in questions for term in set(question)], return_counts=True)
        vocabulary = Vocabulary(known.tolist(), known.tolist(), np.log((len(pairs) + 1) / uses).astype(np.float32))
        settings = FitSettings(factors=min(len(pairs), MAX_TOPICS), alpha=0.5, iterations=20)
        answers = of_answers.matrix(terms(answer) for _, answer in pairs)
        fitted = await fit_factors(vocabulary.matrix(questions), answers, settings)
        return cls(vocabulary, fitted.terms, fitted.targets)

    def pseudo_answer(self, question: list[str]) -> tuple[Sparse, float]:
        """The (1, terms) weights of the answer to expect, and how familiar the question is, from 0 to 1."""
        words = self.vocabulary.matrix([question])
        point = fold_in(words, self.asked, SHORT_TEXT_ITERATIONS)[0]
        expected = self.answered @ point
        kept = np.zeros_like(expected)
        best = largest(expected, ANSWER_TERMS)
        kept[best] = expected[best]
        own = unit_rows(np.array([self.vocabulary.idf_of(term) for term in dict.fromkeys(question)], np.float32))
        typical = self.asked @ point
        columns = [self.vocabulary.index.get(term) for term in dict.fromkeys(question)]
        familiar = sum(np.sqrt(share * typical[at]) for share, at in zip(own, columns, strict=True) if at is not None)
        return csr_array(kept[None]), float(familiar)
