"""Optax transformations."""

from ._adam import adam

__all__ = ["adam"]
