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

# Vectors are held in short pieces. A float32 dot product of a million terms in one run is off
# by up to 3e-4; in pieces it is off by 1e-6, and each piece stays in the cache.
_PIECE = 512
Rows = Float[Array, "piece row entry"]


class _State(NamedTuple):
    basis: Rows  # m of them: orthonormal rows, then zeros
    images: Rows  # the Hessian times each
    projected: Float[Array, "m m"]
    block: Rows  # what is left of the last products, or zeros to start afresh
    values: Float[Array, " m"]  # Ritz values, descending
    rotation: Float[Array, "m m"]  # and their vectors, as rows
    used: Int[Array, ""]
    starts: Int[Array, ""]
    products: Int[Array, ""]
    settled: Bool[Array, ""]
    done: Bool[Array, ""]


def basis_size(k: int, block: int) -> int:
    return 2 * k + 10 + 3 * block


def _cut(vectors: Vectors) -> Rows:
    padded = jnp.pad(vectors, ((0, 0), (0, -vectors.shape[1] % _PIECE)))
    return padded.reshape(len(vectors), -1, _PIECE).swapaxes(0, 1)


def _join(rows: Rows, size: int) -> Vectors:
    return rows.swapaxes(0, 1).reshape(rows.shape[1], -1)[:, :size]


def _overlaps(rows: Rows, basis: Rows) -> Float[Array, "row basis"]:
    return jnp.einsum("pme,pre->pmr", basis, rows).sum(axis=0).T


def _mix(weights: Float[Array, "new row"], rows: Rows) -> Rows:
    return jnp.broadcast_to(weights, (len(rows), *weights.shape)) @ rows


def _whiten(rows: Rows) -> tuple[Rows, Float[Array, " b"]]:
    """Orthonormal rows with the same span, and the singular values."""
    squares, axes = jnp.linalg.eigh(_overlaps(rows, rows))
    lengths = jnp.sqrt(jnp.maximum(squares, 0))
    return _mix((axes / jnp.where(lengths > 0, lengths, 1)).T, rows), lengths


def _orthonormal(block: Rows, basis: Rows, size: int, seed: _noise.Seed) -> Rows:
    """New rows for the basis. A direction that has run out is replaced by a random one."""

    def attempt(carry: tuple) -> tuple:
        rows, lengths, count = carry

        def refill() -> Rows:
            noise = _noise.normal(seed, count, _join(rows, size)) / math.sqrt(size)
            return jnp.where(lengths[:, None] < 1e-3, _cut(noise), rows)

        fresh = lax.cond(lengths.min() < 1e-3, refill, lambda: rows)
        return *_whiten(fresh - _mix(_overlaps(fresh, basis), basis)), count + 1

    # Rows that were already orthonormal and new come through with lengths near one.
    def unsure(carry: tuple) -> Array:
        _, lengths, count = carry
        return (count == 0) | ((jnp.abs(lengths - 1) > 0.3).any() & (count < 8))

    rows, lengths = _whiten(block)
    return lax.while_loop(unsure, attempt, (rows, jnp.sign(lengths), 0))[0]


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
    d, m = like.size, basis_size(k, block)
    kept, rank = k + (m - k) // 3, jnp.arange(m)

    def restart(s: _State) -> _State:
        used = jnp.where(s.settled, k, kept)
        rotation = jnp.where(rank[:, None] < used, s.rotation, 0)
        return s._replace(
            basis=_mix(rotation, s.basis),
            images=_mix(rotation, s.images),
            projected=jnp.diag(jnp.where(rank < used, s.values, 0)),
            block=jnp.where(s.settled, 0, s.block),
            used=used,
            starts=s.starts + s.settled,
            settled=jnp.asarray(False),
        )

    def extend(s: _State) -> _State:
        rows = _orthonormal(s.block, s.basis, d, _noise.seed_of(key, s.products))
        images, used = _cut(multiply(_join(rows, d))), s.used + block
        basis = lax.dynamic_update_slice_in_dim(s.basis, rows, s.used, 1)
        overlaps = _overlaps(images, basis)
        projected = lax.dynamic_update_slice_in_dim(s.projected, overlaps, s.used, 0)
        projected = lax.dynamic_update_slice_in_dim(projected, overlaps.T, s.used, 1)
        # Rows not yet in use get a value below every other.
        floor = -2 * jnp.abs(projected).sum(1).max() - jnp.all(projected == 0)
        values, axes = jnp.linalg.eigh(projected + jnp.diag(jnp.where(rank < used, 0, floor)))
        values, rotation = jnp.where(rank < used, values[::-1], 0), axes.T[::-1]
        norm = jnp.abs(values).max()

        rest = (images - _mix(overlaps, basis)) / jnp.where(norm > 0, norm, 1)
        newest = lax.dynamic_slice_in_dim(rotation, s.used, block, 1)
        squares = jnp.sum(newest @ _overlaps(rest, rest) * newest, axis=1)
        wanted = k + (s.starts > 1)  # after a fresh start, the best new value must settle too
        settled = (used >= wanted) & jnp.all((squares <= (0.7 * rtol) ** 2) | (rank >= wanted))
        close = values[:k, None] - values[:k] <= 2 * rtol * norm
        copies = jnp.sum(close & close.T, axis=1)
        complete = jnp.all((copies < block * s.starts) | close[:, k - 1])
        return _State(
            basis,
            lax.dynamic_update_slice_in_dim(s.images, images, s.used, 1),
            *(projected, rest, values, rotation, used, s.starts, s.products + block, settled),
            done=settled & complete,
        )

    def unfinished(s: _State) -> Array:
        return ~s.done & (s.products < max_products) & jnp.isfinite(s.values).all()

    def has_room(s: _State) -> Array:
        return unfinished(s) & ~s.settled & (s.used + block <= m)

    def cycle(s: _State) -> _State:
        s = lax.while_loop(has_room, extend, s)
        return lax.while_loop(lambda s: unfinished(s) & ~has_room(s), restart, s)  # `cond` copies

    def zeros(*shape: int) -> Array:
        return jnp.zeros(shape, like.dtype)

    zero, no = jnp.asarray(0), jnp.asarray(False)
    empty, square = _cut(zeros(m, d)), zeros(m, m)
    arrays = empty, empty, square, empty[:, :block], zeros(m), square
    s = lax.while_loop(unfinished, cycle, _State(*arrays, zero, zero + 1, zero, no, no))
    top, norm = s.rotation[:k], jnp.abs(s.values).max()
    values = jnp.where(jnp.isfinite(norm), s.values[:k], jnp.nan)
    return (
        values,
        _join(_mix(top, s.basis), d),
        _join(_mix(top, s.images), d),
        norm,
        s.products,
        s.done,
    )
