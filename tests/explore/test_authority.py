import numpy as np
import pytest
from scipy.sparse import csr_array

from linkscent.explore.topics import AUTHORITY_ITERATIONS, authority, lifting_weights, votes
from linkscent.model.lsi import latent_axes


@pytest.fixture
def links():
    return csr_array((np.random.default_rng(0).random((30, 12)) < 0.3).astype(np.float32))


def test_authority_equals_dense_em(links):
    points = np.random.default_rng(1).dirichlet(np.ones(3), 30).astype(np.float32)
    link_votes = votes(links, np.ones(30, np.float32))
    probabilities = link_votes.T @ points
    for _ in range(AUTHORITY_ITERATIONS):
        joint = points[:, None] * probabilities / probabilities.sum(axis=0)
        probabilities = (link_votes.toarray()[:, :, None] * joint / joint.sum(axis=2, keepdims=True)).sum(axis=0)
    np.testing.assert_allclose(authority(link_votes, points), probabilities / probabilities.sum(axis=0), atol=1e-4)


def test_the_first_axis_of_links_is_where_hits_converges(links):
    scores = np.ones(12)
    for _ in range(100):
        scores = links.T @ (links @ scores)
        scores /= np.linalg.norm(scores)
    np.testing.assert_allclose(latent_axes(links, 2)[:, 0], scores, atol=1e-3)


def test_lifting_a_page_also_lifts_what_is_cited_with_it():
    link_votes = votes(csr_array(np.array([[1, 1, 0, 0]] * 6 + [[0, 0, 1, 1]] * 2, np.float32)), np.ones(8, np.float32))
    standing = lifting_weights(link_votes, np.ones(8, np.float32), 2) @ link_votes
    assert standing[3] > standing[0]


@pytest.mark.parametrize(("shape", "rank"), [((60, 200), 8), ((200, 60), 8), ((3, 40), 3), ((40, 50), 2), ((1, 1), 1)])
def test_latent_axes_are_the_leading_singular_vectors_and_no_more_than_the_rank(shape, rank):
    rng = np.random.default_rng(0)
    dense = (rng.normal(size=(shape[0], rank)) * 0.6 ** np.arange(rank)) @ rng.normal(size=(rank, shape[1]))
    axes, exact = latent_axes(csr_array(dense.astype(np.float32)), 5), np.linalg.svd(dense).Vh[: min(rank, 5)]
    np.testing.assert_allclose(np.abs(exact @ axes), np.eye(len(exact)), atol=1e-3)
    assert ((axes**3).sum(axis=0) >= 0).all()
