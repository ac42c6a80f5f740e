"""A Hermitian matrix that is updated and multiplied in one pass over its lower triangle."""

import numpy as np

from cvbook.checks import Array
from cvbook.kernels.compiler import compiled

PAD = 16  # the reals that the processor takes in one turn of a loop


class Triangle:
    """The matrix ``factor`` · M. An update to M waits, to share the next product's pass.

    Each row of M is kept current from its start to just past the diagonal.
    """

    def __init__(self, entries: Array, factor: float = 1.0) -> None:
        self.entries, self.reals, self.factor = entries, entries.view(float), factor
        self.kernel = _complex_pass if entries.dtype == complex else _real_pass
        self.zero = np.zeros(len(entries), entries.dtype)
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
            along_s, along_v = np.vdot(v, b), np.vdot(s, b)
            weight *= self.factor
            return (self.factor / factor) * product + weight * along_s * s + weight * along_v * v
        product = self.kernel(self.reals, s, v, weight, b, self.factor)
        self.waiting, self.last = self.nothing, (b, product, self.factor)
        return product

    def copy(self) -> Triangle:
        twin = Triangle(self.entries.copy(), self.factor)
        twin.waiting = self.waiting
        return twin

    def matrix(self) -> Array:
        """Bring all the entries up to date, and return them."""
        self.times(self.zero.copy())
        _mirror(self.entries, self.factor)
        self.factor = 1.0
        return self.entries


def aligned_zeros(n: int, dtype: np.dtype) -> Array:
    """Return a square of zeros. NumPy does not align its arrays to the cache's lines."""
    room = np.zeros(n * n * dtype.itemsize + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][: room.size - 64].view(dtype).reshape(n, n)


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
    work, out = np.zeros((5, n + 4 - n % 4)), np.empty(n)
    S, V, B, mirrored, spare = work[0], work[1], work[2], work[3], work[4]
    for j in range(n):
        S[j], V[j], B[j] = s[j], weight * v[j], factor * b[j]
    for i in range(0, n, 2):
        width = min((i // PAD + 1) * PAD, n)
        upper, lower = M[i], M[i + 1] if i + 1 < n else spare
        s0, v0, b0, s1, v1, b1 = S[i], V[i], B[i], S[i + 1], V[i + 1], B[i + 1]
        total0 = total1 = 0.0
        for j in range(width):
            entry0, entry1 = upper[j] + s0 * V[j] + v0 * S[j], lower[j] + s1 * V[j] + v1 * S[j]
            total0 += entry0 * B[j]
            total1 += entry1 * B[j]
            upper[j], lower[j] = entry0, entry1
            mirrored[j] += entry0 * b0 + entry1 * b1  # the part of row j that is not kept
        out[min(i + 1, n - 1)], out[i] = total1, total0
        if i + 2 >= width:
            for j in range(i // PAD * PAD, width):  # the diagonal block is kept whole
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
        for k, z in enumerate((s[j], weight * v[j], factor * b[j])):
            work[2 * k, 2 * j], work[2 * k, 2 * j + 1] = z.real, -z.imag
            work[2 * k + 1, 2 * j], work[2 * k + 1, 2 * j + 1] = z.imag, z.real
    for i in range(0, n, 2):
        row, width = M[i // 2], min((i // PAD + 1) * PAD, n)
        s0, s1, v0, v1, b0, b1 = S[i], iS[i], V[i], iV[i], B[i], iB[i]
        real = imag = 0.0
        for j in range(width):
            entry = row[j] + s0 * V[j] + s1 * iV[j] + v0 * S[j] + v1 * iS[j]
            real += entry * B[j]
            imag += entry * iB[j]
            row[j] = entry
            by_real[j] += entry * b0
            by_imag[j] += entry * b1
        out[i // 2] = complex(real, imag)
        if i + 2 == width:
            for j in range(i // PAD * PAD, width):
                by_real[j] = by_imag[j] = 0
    for j in range(0, n, 2):
        out[j // 2] += complex(by_real[j] + by_imag[j + 1], by_imag[j] - by_real[j + 1])
    return out
