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
from linkscent.text.tfidf import Vocabulary, inverse_document_frequency
from linkscent.text.tokens import terms

MAX_TOPICS, ANSWER_TERMS = 256, 100


@dataclass(frozen=True)
class AnswerMap:
    """The joint model of content and links, with a question's words for content and its answer's for links."""

    vocabulary: Vocabulary  # of the questions
    question_terms: Floats  # P(question term | z)
    answer_terms: Floats  # P(answer term | z), over the collection's terms

    @classmethod
    async def fit(cls, pairs: Sequence[tuple[str, str]], answer_vocabulary: Vocabulary) -> Self:
        questions = [terms(question) for question, _ in pairs]
        known, uses = np.unique([term for question in questions for term in set(question)], return_counts=True)
        vocabulary = Vocabulary(known.tolist(), known.tolist(), inverse_document_frequency(uses, len(pairs)))
        settings = FitSettings(factors=min(len(pairs), MAX_TOPICS), alpha=0.5, iterations=20)
        answers = answer_vocabulary.matrix(terms(answer) for _, answer in pairs)
        fitted = await fit_factors(vocabulary.matrix(questions), answers, settings)
        return cls(vocabulary, fitted.terms, fitted.targets)

    def pseudo_answer(self, question: list[str]) -> tuple[Sparse, float]:
        """The (1, terms) weights of the answer to expect, and how familiar the question is, from 0 to 1."""
        words = self.vocabulary.matrix([question])
        point = fold_in(words, self.question_terms, SHORT_TEXT_ITERATIONS)[0]
        expected = self.answer_terms @ point
        kept = np.zeros_like(expected)
        best = largest(expected, ANSWER_TERMS)
        kept[best] = expected[best]
        # The Bhattacharyya coefficient of the question's terms with those that its point predicts.
        distinct = list(dict.fromkeys(question))
        shares = unit_rows(np.array([self.vocabulary.idf_of(term) for term in distinct], np.float32))
        predicted = self.question_terms @ point
        columns = map(self.vocabulary.index.get, distinct)
        pairs = zip(shares, columns, strict=True)
        familiarity = sum(np.sqrt(share * predicted[column]) for share, column in pairs if column is not None)
        return csr_array(kept[None]), float(familiarity)
