import numpy as np
import pytest
from scipy.sparse import csr_array

from linkscent.model.authority import ITERATIONS, authority, lifting_weights, votes
from linkscent.model.kmeans import Corrections, cluster
from linkscent.model.lsi import latent_axes


@pytest.fixture
def links():
    return csr_array((np.random.default_rng(0).random((30, 12)) < 0.3).astype(np.float32))


def test_authority_equals_dense_em(links):
    points = np.random.default_rng(1).dirichlet(np.ones(3), 30).astype(np.float32)
    cast = votes(links, np.ones(30, np.float32))
    chances = cast.T @ points
    for _ in range(ITERATIONS):
        joint = points[:, None] * chances / chances.sum(axis=0)
        chances = (cast.toarray()[:, :, None] * joint / joint.sum(axis=2, keepdims=True)).sum(axis=0)
    np.testing.assert_allclose(authority(cast, points), chances / chances.sum(axis=0), atol=1e-4)


def test_the_first_axis_of_links_is_where_hits_converges(links):
    scores = np.ones(12)
    for _ in range(100):
        scores = links.T @ (links @ scores)
        scores /= np.linalg.norm(scores)
    np.testing.assert_allclose(latent_axes(links, 2)[:, 0], scores, atol=1e-3)


def test_lifting_a_page_also_lifts_what_is_cited_with_it():
    cast = votes(csr_array(np.array([[1, 1, 0, 0]] * 6 + [[0, 0, 1, 1]] * 2, np.float32)), np.ones(8, np.float32))
    standing = lifting_weights(cast, np.ones(8, np.float32), 2) @ cast
    assert standing[3] > standing[0]


@pytest.mark.parametrize("seed", range(5))
def test_corrections_that_can_be_met_are(seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(60).tolist()
    corrections = Corrections([rows[:3], rows[3:5]], [(rows[0], rows[3]), (rows[5], rows[6]), (rows[6], rows[1])])
    labels, _ = cluster(rng.random((60, 8), np.float32), 3, corrections)
    assert all(len(set(labels[group])) == 1 for group in corrections.groups)
    assert all(labels[one] != labels[other] for one, other in corrections.apart)


def test_a_correction_carries_over_to_pages_like_its_own():
    rng = np.random.default_rng(0)
    kinds = np.repeat([[1, 0, 0], [0, 1, 0], [0.55, 0.45, 0.7]], [40, 40, 8], axis=0)
    vectors = (kinds + rng.normal(0, 0.02, kinds.shape)).astype(np.float32)
    before, _ = cluster(vectors, 2, Corrections())
    after, _ = cluster(vectors, 2, Corrections([[40, 41, 80, 81]]))
    assert (set(before[80:]), set(after[80:])) == ({before[0]}, {after[40]})
    assert after[0] != after[40]
