"""A Hermitian matrix that is updated and multiplied in one pass over its lower triangle."""

import numpy as np

from cvbook.checks import Array
from cvbook.kernels.compiler import compiled
from cvbook.kernels.stacks import add_multiple, dot

PAD = 16  # the reals that the processor takes in one turn of a loop


class Triangle:
    """The matrix ``factor`` · M. An update to M waits, to share the next product's pass.

    Each row of M is kept current from its start to just past the diagonal.
    """

    def __init__(self, n: int, dtype: np.dtype, factor: float = 1.0) -> None:
        # A spare row makes their number even. NumPy does not align arrays to the cache's lines.
        room = np.zeros((n + 1) * n * dtype.itemsize + 64, np.uint8)
        self.reals = room[-room.ctypes.data % 64 :][: room.size - 64].view(float).reshape(n + 1, -1)
        self.entries, self.factor = self.reals[:n].view(dtype), np.float64(factor)
        self.kernel = _complex_pass if dtype.kind == "c" else _real_pass
        self.zero = np.zeros(n, dtype)
        self.waiting = self.nothing = self.zero, self.zero, 0.0
        self.last: tuple[Array, Array, float] = self.nothing

    def scale(self, factor: float) -> None:
        self.factor *= factor

    def add_rank_two(self, s: Array, v: Array, weight: float = 1.0) -> None:
        """Add weight · (s vᴴ + v sᴴ). A product must come between two calls."""
        self.waiting = s, v, weight / self.factor

    def times(self, b: Array) -> Array:
        """Multiply by a vector. To ask again for the last one needs no pass."""
        (s, v, weight), (last, product, factor) = self.waiting, self.last
        if b is last:
            product, weight = (self.factor / factor) * product, weight * self.factor
            add_multiple(product, weight * dot(v, b), s)
            add_multiple(product, weight * dot(s, b), v)
            return product
        product = self.kernel(self.reals, s, v, weight, b, self.factor)
        self.waiting, self.last = self.nothing, (b, product, self.factor)
        return product

    def copy(self) -> Triangle:
        twin = Triangle(len(self.entries), self.entries.dtype, self.factor)
        twin.entries[...], twin.waiting = self.entries, self.waiting
        return twin

    def matrix(self) -> Array:
        """Bring all the entries up to date, and return them."""
        self.times(self.zero.copy())
        _mirror(self.entries, self.factor)
        self.factor = np.float64(1)
        return self.entries


@compiled()
def _mirror(M: Array, factor: float) -> None:
    """Scale the lower triangle, and copy it above. Rows go in bands, for the cache's sake."""
    for band in range(0, len(M), PAD):
        for j in range(min(band + PAD, len(M))):
            for i in range(max(band, j), min(band + PAD, len(M))):
                M[i, j] = factor * (M[i, j].real if i == j else M[i, j])
                M[j, i] = np.conj(M[i, j])


@compiled(fastmath={"contract", "reassoc"})
def _real_pass(M: Array, s: Array, v: Array, weight: float, b: Array, factor: float) -> Array:
    """Add weight · (s vᵀ + v sᵀ) to M, and return factor · M b. Two rows go at a time."""
    n = len(b)
    work, out = np.zeros((4, n + 4 - n % 4)), np.empty(n)
    S, V, B, mirrored = work[0], work[1], work[2], work[3]
    for j in range(n):
        S[j], V[j], B[j] = s[j], weight * v[j], factor * b[j]
    for block in range(0, n, PAD):
        width = min(block + PAD, n)
        for i in range(block, width, 2):
            upper, lower = M[i], M[i + 1]
            s0, v0, b0, s1, v1, b1 = S[i], V[i], B[i], S[i + 1], V[i + 1], B[i + 1]
            total0 = total1 = 0.0
            for j in range(width):
                entry0, entry1 = upper[j] + s0 * V[j] + v0 * S[j], lower[j] + s1 * V[j] + v1 * S[j]
                total0 += entry0 * B[j]
                total1 += entry1 * B[j]
                upper[j], lower[j] = entry0, entry1
                mirrored[j] += entry0 * b0 + entry1 * b1  # the part of row j that is not kept
            out[min(i + 1, n - 1)], out[i] = total1, total0
        for j in range(block, width):  # the diagonal block is kept whole
            mirrored[j] = 0
    for j in range(n):
        out[j] += mirrored[j]
    return out


@compiled(fastmath={"contract", "reassoc"})
def _complex_pass(M: Array, s: Array, v: Array, weight: float, b: Array, factor: float) -> Array:
    """As ``_real_pass``. Holding each z̄ beside i z̄ turns complex products into real ones."""
    n = 2 * len(b)
    work, out = np.zeros((8, n + n % 4)), np.empty_like(b)
    S, iS, V, iV, B, iB = work[0], work[1], work[2], work[3], work[4], work[5]
    by_real, by_imag = work[6], work[7]
    for j in range(len(b)):
        z, k = (s[j], weight * v[j], factor * b[j]), 2 * j
        S[k], S[k + 1], iS[k], iS[k + 1] = z[0].real, -z[0].imag, z[0].imag, z[0].real
        V[k], V[k + 1], iV[k], iV[k + 1] = z[1].real, -z[1].imag, z[1].imag, z[1].real
        B[k], B[k + 1], iB[k], iB[k + 1] = z[2].real, -z[2].imag, z[2].imag, z[2].real
    for block in range(0, n, PAD):
        width = min(block + PAD, n)
        for i in range(block, width, 4):
            for k in range(i, i + 4, 2):
                row, s0, s1, v0, v1 = M[k // 2], S[k], iS[k], V[k], iV[k]
                for j in range(width):
                    row[j] = row[j] + s0 * V[j] + s1 * iV[j] + v0 * S[j] + v1 * iS[j]
            upper, lower, k = M[i // 2], M[i // 2 + 1], i + 2
            x0, y0, x1, y1 = B[i], iB[i], B[k], iB[k]
            real0 = imag0 = real1 = imag1 = 0.0
            for j in range(width):  # one loop for both would run out of registers
                entry0, entry1 = upper[j], lower[j]
                real0, imag0 = real0 + entry0 * B[j], imag0 + entry0 * iB[j]
                real1, imag1 = real1 + entry1 * B[j], imag1 + entry1 * iB[j]
                by_real[j] += entry0 * x0 + entry1 * x1
                by_imag[j] += entry0 * y0 + entry1 * y1
            out[min(k, n - 2) // 2], out[i // 2] = complex(real1, imag1), complex(real0, imag0)
        for j in range(block, width):
            by_real[j] = by_imag[j] = 0
    for j in range(0, n, 2):
        out[j // 2] += complex(by_real[j] + by_imag[j + 1], by_imag[j] - by_real[j + 1])
    return out
