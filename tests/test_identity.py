import functools
import types

import numpy as np
import pandas as pd
import pytest

from overparam_physics._comparison import sketch
from overparam_physics._identity import fingerprint


class Config:
    def __init__(self, scale):
        self.scale = scale

    def apply(self, x):
        return self.scale * x


@pytest.mark.parametrize(
    "holder",
    [
        lambda scale: {"scale": scale, 3: None},
        lambda scale: types.SimpleNamespace(scale=scale),
        lambda scale: pd.DataFrame({"scale": [1, scale]}),
        lambda scale: [0] * 100 + [scale],
        lambda scale: [8] * scale,
        lambda scale: functools.partial(round, ndigits=scale),
        lambda scale: Config(scale).apply,
        Config,
    ],
)
def test_a_setting_is_seen_wherever_it_is_held(holder):
    def reading(setting):
        def function():
            out = {}
            out["y"] = setting
            return out

        return fingerprint(function)

    assert reading(holder(1)) == reading(holder(1)) != reading(holder(2))


def test_logs_and_counters_are_not_settings():
    log, counts, calls, stats = [], {"n": 0}, 0, types.SimpleNamespace(n=0)

    def function():
        nonlocal calls
        log.append(1)
        counts["n"] += 1
        stats.n += 1
        calls += 1

    before = fingerprint(function)
    function()
    assert fingerprint(function) == before


def test_a_sketch_sees_a_small_column_beside_a_huge_one():
    table = np.random.default_rng(0).normal(size=(5000, 4)) * [1e7, 1, 1, 1]
    edited = table.copy()
    edited[1234, 2] += 0.01
    assert sketch(table * (1 + 1e-7)).matches(sketch(table).values)
    assert not sketch(edited).matches(sketch(table).values)
