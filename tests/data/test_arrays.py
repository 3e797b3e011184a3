import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import overparam_physics as op

from_arrays = op.data.from_arrays
X = np.random.default_rng(0).integers(0, 50, (12, 3)).astype(float)
Y = X.sum(axis=1)
GOOD = X, Y


def same(a, b):
    jax.tree.map(lambda x, y: np.testing.assert_array_equal(x, y, strict=True), a, b)


def changed(array, index, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[index] = value
    return array


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        jnp.asarray,
        pd.DataFrame,
        lambda a: pd.DataFrame(a).convert_dtypes(),
        lambda a: a.astype(np.uint8),
        lambda a: a.astype(">f8"),
        lambda a: jnp.asarray(a, jnp.bfloat16),
        lambda a: a.reshape(12, -1),
    ],
)
def test_every_container_gives_the_same_data(convert):
    same(from_arrays((convert(X), convert(Y)), GOOD), from_arrays(GOOD, GOOD))


def test_the_data_is_a_copy():
    x = X.astype(np.float32)
    data = from_arrays((x, Y), GOOD)
    x[:] = 0
    np.testing.assert_array_equal(data.train.inputs, X)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ((X, Y[:-1]), r"test has inputs \(12, 3\) and targets \(11,\), whose lengths differ"),
        ((changed(X, (4, 2), np.nan), Y), "test inputs: nan at row 4, column 2"),
        ((X, changed(Y, 7, np.inf)), "test targets: inf at row 7"),
        ((changed(X, (1, 0), 1e300), Y), "row 1, column 0 overflows float32"),
        ((changed(X, (5, 1), "n/a").tolist(), Y), "'n/a' at row 5, column 1 is not a number"),
        ((pd.DataFrame({"a": Y, "kind": "red"}), Y), "'red' at row 0, column 'kind'"),
        ((X, np.ma.masked_equal(Y, Y[0])), "row 0 is masked"),
        ((X[:0], Y[:0]), "test inputs is empty"),
        (([[1, 2], [3]], [1, 2]), "rows of different lengths"),
        ((X + 1j, Y), "real numbers"),
        ((X[:, :2], Y), "a test sample has"),
        (0.01, "test split would be empty"),
        (1.0, "train split would be empty"),
    ],
)
def test_bad_arrays_say_where(test, message):
    with pytest.raises(ValueError, match=message):
        from_arrays(GOOD, test, key=jr.key(0))


def test_reordered_columns_and_wrong_labels_are_refused():
    table = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="test has the columns"):
        from_arrays((table, Y), (table[list("bac")], Y))
    with pytest.raises(ValueError, match="labels are 0 to 2"):
        from_arrays(GOOD, GOOD, classes=3)


def test_a_column_that_float32_would_erase_is_refused():
    with pytest.raises(ValueError, match="train inputs: column 0 varies too little"):
        from_arrays((X + 1.7e9, Y), GOOD)


def test_layouts():
    aligned = (X, np.ones((5, 2))), np.ones((12, 5))
    assert from_arrays(aligned, aligned).train.aligned
    paired = (X, Y), np.ones((12, 2))
    assert not from_arrays(paired, paired).train.aligned
    both = (X, Y), np.ones((12, 12))
    with pytest.raises(ValueError, match="fit two layouts"):
        from_arrays(both, both)
    assert from_arrays(both, both, layout="aligned").train.aligned
    assert not from_arrays(both, both, layout="paired").train.aligned


@given(st.integers(0, 3), st.integers(1, 4))
def test_holding_out_keeps_each_function_on_one_side(seed, repeats):
    u = np.tile(X, (repeats, 1))
    index = np.arange(len(u))
    data = from_arrays(((u, index), index), 0.25, 0.25, key=jr.key(seed))
    assert [len(split) for split in data.splits.values()] == [6 * repeats, 3 * repeats, 3 * repeats]
    assert sum(len(np.unique(split.inputs[0], axis=0)) for split in data.splits.values()) == 12
    rows = np.concatenate([split.targets for split in data.splits.values()]).astype(int)
    assert sorted(rows) == list(index)
    np.testing.assert_array_equal(
        np.concatenate([s.inputs[0] for s in data.splits.values()]), u[rows]
    )


def test_standardisation_is_fitted_on_the_training_split():
    x = np.c_[X + 1e9, np.full(12, 0.1)]  # an offset past float32, and a constant
    data = from_arrays((x, Y), (x + 5, Y + 100), standardize=True)
    np.testing.assert_allclose(data.train.inputs[:, :3], (X - X.mean(0)) / X.std(0), atol=1e-5)
    np.testing.assert_allclose(data.train.inputs[:, 3], 0, atol=1e-6)
    np.testing.assert_allclose(data.test.targets, (Y + 100 - Y.mean()) / Y.std(), rtol=1e-6)
    np.testing.assert_array_equal(from_arrays(GOOD, GOOD, standardize="inputs").train.targets, Y)


@pytest.mark.parametrize("points", [None, np.arange(5.0)[:, None]])
def test_standardised_data_converts_new_samples(points):
    inputs = X + 1e9 if points is None else (X + 1e9, points)
    targets = np.c_[Y, 100 - Y] if points is None else np.outer(Y, points)
    data = from_arrays((inputs, targets), (inputs, 2 * targets), standardize=True)
    same(data.scale_inputs(inputs), data.train.inputs)
    np.testing.assert_allclose(data.unscale_targets(data.test.targets), 2 * targets, atol=1e-4)
    with pytest.raises(ValueError, match="inputs must have rows of shape"):
        data.scale_inputs(X[:, :1])
