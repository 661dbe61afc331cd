"""SciPy's matrices as weights."""

import numpy as np
import pytest
import scipy.sparse
import tilewright as tw
from numpy.testing import assert_array_equal
from reference import check, random, wide

FORMATS = ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"]


def duplicates(values, dtype):
    """A 1 x 1 matrix whose entry is given in parts."""
    zeros = [0] * len(values)
    return scipy.sparse.coo_array((np.array(values, dtype), (zeros, zeros)), (1, 1))


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format(rng, name, kind):
    convert = getattr(scipy.sparse, f"{name}_{kind}")
    w, x = random(rng, (12, 20), np.float32, 0.8), random(rng, (20, 9), np.float32)
    check(tw.SparseMatMul(convert(w))(x), wide(w) @ x)
    w, x = random(rng, (12, 20), np.int8, 0.8), random(rng, (20, 9), np.uint8)
    check(tw.QuantizedSparseMatMul(convert(w), raw_sums=True)(x), wide(w) @ x, np.int32)


def test_unsorted_duplicate_and_zero_entries_are_read_and_left_as_they_were():
    data, columns = np.array([1, 2, 4, 0, 8], np.float32), np.array([2, 0, 2, 1, 0], np.int64)
    w = scipy.sparse.csr_array((data.copy(), columns.copy(), [0, 3, 3, 5]), (3, 3))
    result = tw.SparseMatMul(w)(np.eye(3, dtype=np.float32))
    assert_array_equal(result, [[2, 0, 5], [0, 0, 0], [8, 0, 0]])
    assert_array_equal(w.data, data)
    assert_array_equal(w.indices, columns)


def test_duplicates_neither_wrap_nor_overflow():
    op = tw.QuantizedSparseMatMul(duplicates([100, 100, -90], np.int8), raw_sums=True)
    assert op(np.ones((1, 1), np.int8)) == 110
    with pytest.raises(ValueError, match="w: 200 is outside the range of int8"):
        tw.QuantizedSparseMatMul(duplicates([100, 100], np.int8), raw_sums=True)
    with pytest.raises(ValueError, match=r"w: .* is outside the range of float32"):
        tw.SparseMatMul(duplicates([3e38, 3e38], np.float32))


def test_a_matrix_far_too_large_to_make_dense():
    size = 1_000_000
    w = scipy.sparse.eye(size, k=1, dtype=np.float32, format="coo")
    x = np.arange(size, dtype=np.float32).reshape(size, 1)
    assert_array_equal(tw.SparseMatMul(w)(x), np.roll(x, -1))


def test_no_entries():
    op = tw.SparseMatMul(scipy.sparse.csr_array((2, 3), dtype=np.float32), bias=[1, 2])
    assert_array_equal(op(np.ones((3, 1), np.float32)), [[1], [2]])


def test_what_is_left_out_is_zero_whatever_the_zero_point(rng):
    w, x = random(rng, (12, 20), np.int8, 0.8), random(rng, (20, 9), np.uint8)
    op = tw.QuantizedSparseMatMul(scipy.sparse.csr_array(w), weight_zero_point=3, raw_sums=True)
    check(op(x), (wide(w) - 3) @ x, np.int32)


def test_rounding_needs_a_dtype(rng):
    w, x = random(rng, (12, 20), np.float64, 0.8), random(rng, (20, 9), np.float16)
    with pytest.raises(TypeError, match="w: expected dtype float32 or float16, got float64"):
        tw.SparseMatMul(scipy.sparse.csr_array(w))
    op = tw.SparseMatMul(scipy.sparse.csr_array(w), dtype=np.float16)
    check(op(x), wide(w.astype(np.float16)) @ x, np.float16)


def test_a_dimension_past_the_limit():
    with pytest.raises(ValueError, match=r"w: .* below 2\^31"):
        tw.SparseMatMul(scipy.sparse.coo_array((2**31, 1), dtype=np.float32))
