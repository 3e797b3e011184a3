"""Block Lanczos with thick restarts, for the top of a spectrum with its multiplicities.

A Krylov space grown from b vectors holds at most b copies of an eigenvalue, but wide blocks
need more products. So the block is narrow, and whenever a value shows as many copies as could
have been found, the search goes on from fresh vectors.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from .. import _noise
from ._objective import Vectors


class _State(NamedTuple):
    basis: Float[Array, "m d"]  # orthonormal rows, then zeros
    images: Float[Array, "m d"]  # the Hessian times each
    projected: Float[Array, "m m"]
    block: Float[Array, "b d"]  # what is left of the last products, or zeros to start afresh
    values: Float[Array, " m"]  # Ritz values, descending
    rotation: Float[Array, "m m"]  # and their vectors, as rows
    used: Int[Array, ""]
    starts: Int[Array, ""]
    products: Int[Array, ""]
    settled: Bool[Array, ""]
    done: Bool[Array, ""]


def basis_size(k: int, block: int) -> int:
    return 2 * k + 10 + 3 * block


def _without(rows: Vectors, basis: Vectors) -> Vectors:
    return rows - (rows @ basis.T) @ basis


def _whiten(rows: Vectors) -> tuple[Vectors, Float[Array, " b"]]:
    """Orthonormal rows with the same span, and the singular values."""
    squares, axes = jnp.linalg.eigh(rows @ rows.T)
    lengths = jnp.sqrt(jnp.maximum(squares, 0))
    return (axes / jnp.where(lengths > 0, lengths, 1)).T @ rows, lengths


def _orthonormal(block: Vectors, basis: Vectors, seed: _noise.Seed) -> Vectors:
    """New rows for the basis. A direction that has run out is replaced by a random one."""
    rows, lengths = _whiten(_without(_whiten(block)[0], basis))

    def repair(carry: tuple) -> tuple:
        rows, lengths, attempt = carry
        noise = _noise.normal(seed, attempt, rows) / math.sqrt(rows.shape[1])
        rows = jnp.where(lengths[:, None] < 1e-3, noise, rows)
        return *_whiten(_without(rows, basis)), attempt + 1

    # Rows that were already orthonormal and new come through with lengths near one.
    def unsure(carry: tuple) -> Array:
        return (jnp.abs(carry[1] - 1) > 0.3).any() & (carry[2] < 8)

    return lax.while_loop(unsure, repair, (rows, lengths, 0))[0]


def top_eigenpairs(
    multiply: Callable[[Vectors], Vectors],
    like: Float[Array, " d"],
    k: int,
    block: int,
    rtol: Float[Array, ""],
    max_products: int,
    key: PRNGKeyArray,
) -> tuple[Array, Vectors, Vectors, Array, Array, Array]:
    """Values, vectors, their images, the matrix's norm, the products used, and success."""
    m = basis_size(k, block)
    kept, rank = k + (m - k) // 3, jnp.arange(m)

    def restart(s: _State) -> _State:
        used = jnp.where(s.settled, k, kept)
        rotation = jnp.where(rank[:, None] < used, s.rotation, 0)
        return s._replace(
            basis=rotation @ s.basis,
            images=rotation @ s.images,
            projected=jnp.diag(jnp.where(rank < used, s.values, 0)),
            block=jnp.where(s.settled, 0, s.block),
            used=used,
            starts=s.starts + s.settled,
            settled=jnp.asarray(False),
        )

    def extend(s: _State) -> _State:
        rows = _orthonormal(s.block, s.basis, _noise.seed_of(key, s.products))
        images, used = multiply(rows), s.used + block
        basis = lax.dynamic_update_slice_in_dim(s.basis, rows, s.used, 0)
        overlaps = images @ basis.T
        projected = lax.dynamic_update_slice_in_dim(s.projected, overlaps, s.used, 0)
        projected = lax.dynamic_update_slice_in_dim(projected, overlaps.T, s.used, 1)
        # Rows not yet in use get a value below every other.
        floor = -2 * jnp.abs(projected).sum(1).max() - jnp.all(projected == 0)
        values, axes = jnp.linalg.eigh(projected + jnp.diag(jnp.where(rank < used, 0, floor)))
        values, rotation = jnp.where(rank < used, values[::-1], 0), axes.T[::-1]
        norm = jnp.abs(values).max()

        rest = (images - overlaps @ basis) / jnp.where(norm > 0, norm, 1)  # squares stay in range
        newest = lax.dynamic_slice_in_dim(rotation, s.used, block, 1)
        squares = jnp.sum(newest @ (rest @ rest.T) * newest, axis=1)
        wanted = k + (s.starts > 1)  # after a fresh start, the best new value must settle too
        settled = (used >= wanted) & jnp.all((squares <= (0.7 * rtol) ** 2) | (rank >= wanted))
        close = values[:k, None] - values[:k] <= 2 * rtol * norm
        copies = jnp.sum(close & close.T, axis=1)
        complete = jnp.all((copies < block * s.starts) | close[:, k - 1])
        return _State(
            basis,
            lax.dynamic_update_slice_in_dim(s.images, images, s.used, 0),
            *(projected, rest, values, rotation, used, s.starts, s.products + block, settled),
            done=settled & complete,
        )

    def unfinished(s: _State) -> Array:
        return ~s.done & (s.products < max_products) & jnp.isfinite(s.values).all()

    def has_room(s: _State) -> Array:
        return unfinished(s) & ~s.settled & (s.used + block <= m)

    def cycle(s: _State) -> _State:
        s = lax.while_loop(has_room, extend, s)
        return lax.cond(unfinished(s), restart, lambda s: s, s)

    def zeros(*shape: int) -> Array:
        return jnp.zeros(shape, like.dtype)

    d, zero, no = like.size, jnp.asarray(0), jnp.asarray(False)
    arrays = zeros(m, d), zeros(m, d), zeros(m, m), zeros(block, d), zeros(m), zeros(m, m)
    s = lax.while_loop(unfinished, cycle, _State(*arrays, zero, zero + 1, zero, no, no))
    top, norm = s.rotation[:k], jnp.abs(s.values).max()
    values = jnp.where(jnp.isfinite(norm), s.values[:k], jnp.nan)
    return values, top @ s.basis, top @ s.images, norm, s.products, s.done
