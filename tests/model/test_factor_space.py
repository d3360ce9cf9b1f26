import numpy as np
import pytest
from scipy.sparse import csr_array

from linkscent.model.factor_space import Sample, closeness, link_values, pack, reference_flow, transitions, unpack


def test_flow_sums_an_outer_product_for_each_link():
    sources, destinations = np.random.default_rng(0).dirichlet([1] * 4, (2, 9)).astype(np.float32)
    wanted = sum(np.outer(source, destination) for source, destination in zip(sources, destinations, strict=True))
    np.testing.assert_allclose(reference_flow(csr_array(sources), destinations), wanted, rtol=1e-5)


def test_transitions_follow_the_flow_and_give_empty_rows_a_prior():
    matrix = transitions(np.array([[100, 300], [0, 0]], np.float32))
    np.testing.assert_allclose(matrix, [[0.25, 0.75], [0.25, 0.75]], atol=0.002)


def test_the_mdp_takes_the_best_link_where_a_random_surfer_would_take_any():
    # Pages of factor 0 link to 1 and, nine times as often, to the dead end 3. Pages of 1 link to the target, 2.
    one_hot = np.eye(4, dtype=np.float32)
    sample = Sample(one_hot, csr_array(one_hot[[1, *[3] * 9, 2, 3]]), np.array([*[0] * 10, 1, 3], np.int32))
    assert link_values(one_hot, sample, one_hot[2], 0).tolist() == [0, 0, 1, 0]
    assert link_values(one_hot, sample, one_hot[2], 0.5) == pytest.approx([0.25, 0.5, 1, 0])


def test_packing_keeps_the_largest_factors_in_32_bytes():
    points = np.random.default_rng(0).dirichlet([0.1] * 300, 20).astype(np.float32)
    packed = pack(points)
    assert {point.nbytes for point in packed} == {32}
    wanted = np.where(points >= np.sort(points)[:, [-8]], points, 0)
    np.testing.assert_allclose(unpack(packed, 300), wanted, rtol=1e-3)


def test_closeness_runs_from_disjoint_to_equal():
    points = np.array([[0.5, 0.5, 0], [0, 0, 1], [1, 0, 0]], np.float32)
    assert closeness(points, points[0]) == pytest.approx([1, 0, 0.5**0.5])
