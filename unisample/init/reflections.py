"""Uniformly random orthonormal rows, as a product of Householder reflections (Stewart, 1980).

That is the distribution which the QR of a normal matrix gives, for half the work.
"""

import functools
from typing import Any

import numpy as np

from unisample.parallel import in_parallel
from unisample.trees import Array

_BLOCK = 96  # reflections applied at once. It decides the rounding, so threads must not change it


def orthonormal(normals: Array) -> Array:
    """From standard normal values with no more rows than columns, which it overwrites."""
    starts = range(0, len(normals), _BLOCK)
    rows = np.zeros_like(normals)
    np.fill_diagonal(rows, -np.copysign(1, normals.diagonal()))  # QR's sign correction
    factors: dict[int, tuple[Array, Array]] = {}
    # Later rows meet more reflections, so each thread takes early and late ones.
    interleaved = [starts[-1 - turn // 2 if turn % 2 else turn // 2] for turn in range(len(starts))]

    def prepare(share: slice) -> None:
        for start in interleaved[share]:
            factors[start] = _block_reflector(normals[start : start + _BLOCK, start:])

    def reflect(share: slice) -> None:
        for first in interleaved[share]:
            for start in range(first, -1, -_BLOCK):
                vectors, weighted = factors[start]
                part = rows[first : first + _BLOCK, start:]
                part -= (part @ vectors.T) @ weighted

    with _blas().limit(limits=1, user_api="blas"):  # its sums depend on the thread count
        for work in prepare, reflect:
            in_parallel(work, len(starts), 16 * normals.size)
    return rows


def _block_reflector(vectors: Array) -> tuple[Array, Array]:
    """Make each row a reflection's vector, from the diagonal on. Their product is I - V.T @ W."""
    count = len(vectors)
    vectors[:, :count] = np.triu(vectors[:, :count])
    lengths, first = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), vectors.diagonal()
    np.fill_diagonal(vectors, first + np.copysign(np.where(lengths, lengths, 1), first))
    products = np.tril(vectors @ vectors.T).astype(np.float64)
    np.fill_diagonal(products, products.diagonal() / 2)
    return vectors, np.linalg.inv(products).astype(vectors.dtype) @ vectors


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
