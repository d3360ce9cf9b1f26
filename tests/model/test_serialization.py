import numpy as np
import pytest
from scipy.sparse import csr_array

from linkscent.model.serialization import dump_arrays, load_arrays

VALUES = {"a.dense": np.arange(6, dtype=np.uint16), "sparse": csr_array(np.eye(3, 5)), "names": ["é", ["b", 1]]}


@pytest.mark.parametrize("compress", [True, False])
def test_arrays_sparse_arrays_and_lists_come_back_as_they_were(compress):
    loaded = load_arrays(dump_arrays(VALUES, compress=compress))
    assert list(loaded) == list(VALUES)
    np.testing.assert_array_equal(loaded["a.dense"], VALUES["a.dense"], strict=True)
    np.testing.assert_array_equal(loaded["sparse"].toarray(), np.eye(3, 5))
    assert loaded["names"] == VALUES["names"]


def test_a_truncated_archive_is_a_value_error():
    content = dump_arrays(VALUES)
    for length in range(0, len(content), 37):
        with pytest.raises(ValueError, match="can't be read"):
            load_arrays(content[:length])
