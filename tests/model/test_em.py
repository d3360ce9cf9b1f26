from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from linkscent.model.em import Factors, JointEM, fold_in, fold_in_with_numpy, raise_to, starting_factors


def unit(matrix, axis):
    totals = matrix.sum(axis=axis, keepdims=True)
    return matrix / np.where(totals > 0, totals, 1)


def problem(seed, pages=23, terms=37, targets=11, factors=5, linkless=0):
    rng = np.random.default_rng(seed)
    content = rng.poisson(0.5, (pages, terms)).astype(float)
    links = (rng.random((pages, targets)) < 0.25).astype(float)
    links[np.arange(pages), np.arange(pages) % targets] = 1
    links[:linkless] = 0
    shapes = ((terms, factors), 0), ((targets, factors), 0), ((pages, factors), 1)
    return content, links, Factors(*(unit(rng.random(shape) + 0.1, axis).astype(np.float32) for shape, axis in shapes))


def fit(content, links, start, iterations, **options):
    em = JointEM(csr_array(content, dtype=np.float32), csr_array(links, dtype=np.float32), start, **options)
    objective = list(em.steps(iterations))
    return em.factors, objective


def expected(matrix, features, pages, temper=1):
    """The E step written out: a dense (pages, features, factors) array of expected counts."""
    return unit(matrix, 1)[:, :, None] * unit((pages[:, None, :] * features[None, :, :]) ** temper, 2)


def dense_joint(content, links, start, iterations, alpha, temper):
    terms, targets, pages = (np.array(matrix, float) for matrix in (start.terms, start.targets, start.pages))
    share = np.where(links.any(axis=1), alpha, 1)[:, None]
    for _ in range(iterations):
        by_term, by_link = expected(content, terms, pages, temper), expected(links, targets, pages, temper)
        terms, targets = unit(by_term.sum(axis=0), 0), unit(by_link.sum(axis=0), 0)
        pages = unit(share * by_term.sum(axis=1) + (1 - share) * by_link.sum(axis=1), 1)
    return terms, targets, pages


def dense_aspect_model(matrix, features, pages, iterations):
    """PLSA when the features are terms, PHITS when they are cited pages."""
    for _ in range(iterations):
        counts = expected(matrix, features, pages)
        features, pages = unit(counts.sum(axis=0), 0), unit(counts.sum(axis=1), 1)
    return features, pages


def assert_close(actual, wanted):
    for one, other in zip(actual, wanted, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-4)


@pytest.mark.parametrize("threads", [1, 3, 64])
@pytest.mark.parametrize(("alpha", "temper"), [(0.6, 1), (0.3, 0.8), (0, 1), (1, 0.9)])
def test_matches_the_dense_reference(alpha, temper, threads):
    content, links, start = problem(1, linkless=4)
    found, _ = fit(content, links, start, 12, alpha=alpha, temper=temper, threads=threads)
    assert_close((found.terms, found.targets, found.pages), dense_joint(content, links, start, 12, alpha, temper))


def test_alpha_one_is_plsa():
    content, links, start = problem(2)
    found, _ = fit(content, links, start, 12, alpha=1)
    assert_close((found.terms, found.pages), dense_aspect_model(content, start.terms, start.pages, 12))


def test_alpha_zero_is_phits_on_the_pages_with_links():
    content, links, start = problem(3, linkless=5)
    found, _ = fit(content, links, start, 12, alpha=0)
    assert_close((found.targets, found.pages[5:]), dense_aspect_model(links[5:], start.targets, start.pages[5:], 12))
    assert not np.allclose(found.pages[:5], start.pages[:5], atol=0.05), "the others are still fitted on their text"


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("alpha", [0, 0.4, 1])
def test_the_objective_is_the_likelihood_and_never_falls(seed, alpha):
    content, links, start = problem(seed, linkless=seed)
    content[-1] = 0
    em = JointEM(csr_array(content, dtype=np.float32), csr_array(links, dtype=np.float32), start, alpha=alpha)
    objective = [next(em.steps(1)) for _ in range(40)]
    on_text = (unit(content, 1) * np.log(start.pages @ start.terms.T)).sum()
    on_links = (unit(links, 1) * np.log(start.pages @ start.targets.T)).sum()
    assert objective[0] == pytest.approx((alpha * on_text + (1 - alpha) * on_links) / len(content), rel=1e-5)
    assert all(later > earlier - 1e-6 for earlier, later in pairwise(objective))
    assert objective[-1] > objective[0] + 0.1


@pytest.mark.parametrize("seed", range(3))
def test_recovers_planted_topics_and_their_authorities(seed):
    rng = np.random.default_rng(seed)
    topics, authorities = rng.dirichlet([0.05] * 300, 6), rng.dirichlet([0.05] * 80, 6)
    mixtures = rng.dirichlet([0.15] * 6, 400)
    content = csr_array(np.array([rng.multinomial(150, row) for row in mixtures @ topics], np.float32))
    links = csr_array(np.array([rng.multinomial(12, row) for row in mixtures @ authorities], np.float32))
    found, _ = fit(content, links, starting_factors(content, links, 6, seed), 60, alpha=0.6)
    overlap = np.sqrt(topics) @ np.sqrt(found.terms)
    _, order = linear_sum_assignment(overlap, maximize=True)
    assert overlap[range(6), order].min() > 0.97
    assert np.diag(np.sqrt(authorities) @ np.sqrt(found.targets[:, order])).min() > 0.95
    assert np.abs(found.pages[:, order] - mixtures).mean() < 0.03


def test_stops_once_the_objective_settles():
    content, links, start = problem(4)
    em = JointEM(csr_array(content), csr_array(links), start, alpha=0.5)
    assert 15 < len(list(em.steps(5000, tolerance=1e-4))) < 500


@pytest.mark.parametrize("fold", [fold_in, fold_in_with_numpy])
def test_fold_in_is_em_with_the_terms_fixed_and_empty_text_has_no_point(fold, monkeypatch):
    monkeypatch.setattr("linkscent.model.em.BATCH_TERMS", 40)
    content, _, start = problem(5)
    content[0] = 0
    points = np.ones((len(content), 5))
    for _ in range(7):
        points = unit(expected(content, start.terms, points).sum(axis=1), 1)
    found = fold(csr_array(content), start.terms, 7)
    assert_close([found], [points])
    assert not found[0].any()
    assert not fold(csr_array(content) * 0, start.terms, 7).any()


@pytest.mark.parametrize("power", [0.5, 0.9])
def test_tempering_is_as_exact_as_single_precision(power):
    values = np.geomspace(1e-15, 1, 3000, dtype=np.float32).reshape(-1, 3)
    wanted = values.astype(float) ** float(np.float32(power))
    raise_to(values, np.float32(power))
    np.testing.assert_allclose(values, wanted, rtol=1e-6)
