import numpy as np
import pytest
from scipy.sparse import csr_array

from linkscent.core.arrays import unit_length
from linkscent.model import kmeans
from linkscent.model.kmeans import Constraints, constrained_kmeans, spherical_kmeans


@pytest.mark.parametrize("seed", range(5))
def test_constraints_that_can_be_met_are(seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(60).tolist()
    constraints = Constraints([rows[:3], rows[3:5]], [(rows[0], rows[3]), (rows[5], rows[6]), (rows[6], rows[1])])
    labels, _ = constrained_kmeans(rng.random((60, 8), np.float32), 3, constraints)
    assert all(len(set(labels[group])) == 1 for group in constraints.together)
    assert all(labels[one] != labels[other] for one, other in constraints.apart)


def test_a_constraint_carries_over_to_pages_like_its_own():
    rng = np.random.default_rng(0)
    kinds = np.repeat([[1, 0, 0], [0, 1, 0], [0.55, 0.45, 0.7]], [40, 40, 8], axis=0)
    vectors = (kinds + rng.normal(0, 0.02, kinds.shape)).astype(np.float32)
    before, _ = constrained_kmeans(vectors, 2, Constraints())
    after, _ = constrained_kmeans(vectors, 2, Constraints([[40, 41, 80, 81]]))
    assert (set(before[80:]), set(after[80:])) == ({before[0]}, {after[40]})
    assert after[0] != after[40]


@pytest.mark.parametrize("dense_rows", [0, 500])
def test_spherical_kmeans_recovers_planted_directions(dense_rows, monkeypatch):
    monkeypatch.setattr(kmeans, "DENSE_ROWS", dense_rows)
    rng = np.random.default_rng(0)
    vectors = unit_length(np.repeat(np.eye(4), 10, axis=0) + 0.2 * rng.random((40, 4)))
    members = spherical_kmeans(csr_array(vectors), 4, rng).toarray()
    assert sorted(np.flatnonzero(row).tolist() for row in members) == np.arange(40).reshape(4, 10).tolist()
