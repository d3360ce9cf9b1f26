import math

import numpy as np

from linkscent.text.tfidf import CountMatrix, TermCounter
from linkscent.text.tokens import terms


def test_weights_are_log_counts_times_idf_for_old_and_new_text():
    counter, texts = TermCounter(), ["owls owls hunt 1999", "owls sleep", ""]
    for text in texts:
        counter.add(text)
    vocabulary, matrix = counter.finish()
    assert (vocabulary.terms, vocabulary.spellings[0]) == (["owl", "hunt", "sleep"], "owls")
    np.testing.assert_allclose(
        matrix.toarray()[0], [math.log(3) * math.log(2), math.log(2) * math.log(4), 0], rtol=1e-6
    )
    np.testing.assert_allclose(vocabulary.matrix(terms(f"{text} unseen") for text in texts).toarray(), matrix.toarray())
    np.testing.assert_allclose(vocabulary.weights({"owl": 2, "unseen": 1}), matrix.toarray()[0, :2], rtol=1e-6)


def test_a_count_matrix_grows_its_columns_unless_they_are_given():
    growing, fixed = CountMatrix(), CountMatrix({"b": 0, "z": 1})
    for counts in ({"a": 1, "b": 2}, {}, {"c": 3, "b": 4}):
        growing.add(counts)
        fixed.add(counts)
    assert (growing.names, growing.matrix().toarray().tolist()) == (["a", "b", "c"], [[1, 2, 0], [0, 0, 0], [0, 4, 3]])
    assert (fixed.names, fixed.matrix().toarray().tolist()) == (["b", "z"], [[2, 0], [0, 0], [4, 0]])
