"""The compiled inner loops. They release the interpreter lock, and never hold a non-zeros x factors array."""

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats, Ints
from linkscent.core.compilation import compiled

# Probabilities stop here: a product of two stays clear of float32's slow subnormal range, and EM can revive them.
FLOOR = np.float32(1e-15)
_ZERO = np.float32(0)
_kernel = compiled(fastmath=True)


def aligned_zeros(rows: int, columns: int) -> Floats:
    """Zeros that start on a cache line, which makes `expected_counts` a sixth faster."""
    buffer = np.zeros(rows * columns + 16, np.float32)
    skip = -buffer.ctypes.data % 64 // 4
    return buffer[skip : skip + rows * columns].reshape(rows, columns)


@_kernel
def expected_counts(
    starts: Ints,
    pages: NDArray[np.uint32],
    weights: Floats,
    features: Floats,
    points: Floats,
    page_sums: Floats,
    measure: bool,
) -> float:
    """One fused E and M pass over a CSR (features, pages) matrix. Shards of it add up.

    Overwrites `features`, P(f|z) of shape (features, factors), with the sums over d of w(f,d) P(z|f,d).
    Adds to `page_sums` the sums over f, short of the factor P(z|d) that `points` holds.
    Returns the log-likelihood if `measure` is set.
    """
    factors = features.shape[1]
    sums = np.empty(factors, np.float32)
    likelihood = 0.0
    for feature in range(len(starts) - 1):
        row, last = features[feature], starts[feature + 1] - 1
        sums[:] = 0
        # Four pages at a time keep the processor busy while each division completes. Padding has no weight.
        for at in range(starts[feature], last + 1, 4):
            a, b, c, d = pages[at], pages[min(at + 1, last)], pages[min(at + 2, last)], pages[min(at + 3, last)]
            wa = weights[at]
            wb = weights[at + 1] if at + 1 <= last else _ZERO
            wc = weights[at + 2] if at + 2 <= last else _ZERO
            wd = weights[at + 3] if at + 3 <= last else _ZERO
            pa = pb = pc = pd = _ZERO
            for z in range(factors):
                pa += row[z] * points[a, z]
                pb += row[z] * points[b, z]
                pc += row[z] * points[c, z]
                pd += row[z] * points[d, z]
            if measure:
                likelihood += wa * np.log(pa) + wb * np.log(pb) + wc * np.log(pc) + wd * np.log(pd)
            wa, wb, wc, wd = wa / pa, wb / pb, wc / pc, wd / pd
            for z in range(factors):
                sums[z] += wa * points[a, z] + wb * points[b, z] + wc * points[c, z] + wd * points[d, z]
            for page, share in ((a, wa), (b, wb), (c, wc), (d, wd)):
                for z in range(factors):
                    page_sums[page, z] += share * row[z]
        for z in range(factors):
            row[z] *= sums[z]
    return likelihood


@_kernel
def scale_columns(matrix: Floats, scales: Floats) -> None:
    for row in range(matrix.shape[0]):
        for z in range(matrix.shape[1]):
            matrix[row, z] = max(matrix[row, z] * scales[z], FLOOR)


@_kernel
def raise_floats(values: Floats, by_exponent: Floats, polynomial: Floats) -> None:
    """Replace each value by the entry for its exponent times a polynomial of degree 6 in its mantissa, less 1.5."""
    a, b, c, d, e, f, g = polynomial
    for at in range(len(values)):
        bits = np.float32(values[at]).view(np.int32)
        x = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32) - np.float32(1.5)
        values[at] = by_exponent[np.uint8(bits >> 23)] * (g + x * (f + x * (e + x * (d + x * (c + x * (b + x * a))))))


@_kernel
def fold_rows(starts: Ints, columns: Ints, weights: Floats, features: Floats, points: Floats, iterations: int) -> None:
    """EM on `points`, in place, for the rows of a CSR (texts, features) matrix. An empty row becomes zeros."""
    factors = features.shape[1]
    sums = np.empty(factors, np.float32)
    for text in range(len(starts) - 1):
        point = points[text]
        for _ in range(iterations):
            sums[:] = 0
            last = starts[text + 1] - 1
            for at in range(starts[text], last + 1, 4):  # four at a time, as above
                a, b = columns[at], columns[min(at + 1, last)]
                c, d = columns[min(at + 2, last)], columns[min(at + 3, last)]
                pa = pb = pc = pd = _ZERO
                for z in range(factors):
                    pa += features[a, z] * point[z]
                    pb += features[b, z] * point[z]
                    pc += features[c, z] * point[z]
                    pd += features[d, z] * point[z]
                wa = weights[at] / pa
                wb = weights[at + 1] / pb if at + 1 <= last else _ZERO
                wc = weights[at + 2] / pc if at + 2 <= last else _ZERO
                wd = weights[at + 3] / pd if at + 3 <= last else _ZERO
                for z in range(factors):
                    sums[z] += wa * features[a, z] + wb * features[b, z] + wc * features[c, z] + wd * features[d, z]
            total = _ZERO
            for z in range(factors):
                total += sums[z] * point[z]
            for z in range(factors):
                point[z] = max(sums[z] * point[z] / total, FLOOR) if total > 0 else _ZERO
