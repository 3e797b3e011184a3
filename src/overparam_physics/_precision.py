"""Full-precision matrix products, without touching a global setting."""

from contextlib import AbstractContextManager
from typing import Any

import jax


def full_precision() -> AbstractContextManager[Any]:
    """Trace under this: NVIDIA GPUs otherwise round float32 products to TF32.

    A precision that the user has set with `jax.default_matmul_precision` is kept.
    """
    chosen = jax.config.jax_default_matmul_precision  # pyright: ignore[reportAttributeAccessIssue]
    return jax.default_matmul_precision(chosen or "highest")
