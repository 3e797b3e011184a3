"""The sweeps over landscapes, with the plots that read them."""

import jax.random as jr
import numpy as np
import pytest
from PIL import Image
from scipy import stats

import overparam_physics as op

WELLS, FORCE = op.landscapes.chase_wells(), op.optimizers.PredatorForce.paper()
MODEL = {"force": FORCE, "speed": 0.15}


def capture(potential=None, x0=(0, 0), **changes):
    settings = {"temperatures": [0, 0.4, 3], "dt": 1, "steps": 2000, "n_paths": 1000}
    settings |= {"schedule": op.dynamics.annealing, "progress": False} | changes
    return op.sweeps.temperature_sweep(potential or op.landscapes.annealing_wells(), x0, **settings)


def regimes(grid, **changes):
    settings = MODEL | {"dt": 0.1, "steps": 8000, "progress": False} | changes
    return op.sweeps.regime_map(WELLS, [0.5, 0], [0, 2], grid, **settings)


def test_figures_2_and_3(tmp_path):
    result = capture(store=tmp_path)
    assert op.load(tmp_path).equals(result)
    np.testing.assert_allclose(result["share_of_captured"][:2, 0], [0, 0.31], atol=0.045)
    np.testing.assert_allclose(result["inside"][[0, 2], -1].sum("well"), [1, 0.485], atol=0.05)
    np.testing.assert_allclose(result["share"].sum("well") + result["uncaptured"], 1)
    at = result.sel(temperature=3, well=0)
    interval = stats.binomtest(int(at["captured"]), 1000).proportion_ci(method="wilson")
    np.testing.assert_allclose([at["share_low"], at["share_high"]], interval, rtol=1e-6)

    np.testing.assert_allclose(op.plot.capture(result).lines[2].get_ydata(), result["uncaptured"])
    assert op.plot.occupancy(result).lines[0].get_ydata()[-1] == 1
    with pytest.raises(ValueError, match="radii"):
        capture(store=tmp_path, radii=1)


def test_the_three_escape_times_and_their_plot():
    problem = lambda x: (x**2 - 1) ** 2, -1, 0, lambda x: x - 1
    settings = {
        "bounds": (-2.5, 2.5),
        "dt": 0.01,
        "max_time": 20,
        "n_paths": 500,
        "progress": False,
    }
    result = op.sweeps.escape_sweep(*problem, temperatures=[0.3, 0.05], **settings)
    np.testing.assert_allclose(
        result["eyring_kramers"], np.pi / 8**0.5 * np.exp([1 / 0.3, 20]), rtol=1e-4
    )
    warm, cold = result.sel(temperature=0.3), result.sel(temperature=0.05)
    assert abs(warm["simulation"] - warm["fokker_planck"]) < 3 * warm["simulation_error"]
    assert cold["fokker_planck"] / cold["eyring_kramers"] == pytest.approx(1.02, abs=0.01)
    assert "1 without an estimate" in op.plot.arrhenius(result).get_legend().texts[-1].get_text()


def test_the_three_regimes_and_their_map():
    result = regimes({"plateau": [0.1, 0.3], "speed": [0.02, 0.15], "screening": [1, 10, 30]})
    for settings, regime in {(0.1, 0.02, 30): 0, (0.3, 0.15, 10): 1, (0.3, 0.15, 1): 2}.items():
        assert result["regime"].loc[settings] == regime
    plane = result.sel(plateau=0.3)
    assert np.array_equal(op.plot.regimes(plane).collections[0].get_array(), plane["regime"].T)
    with pytest.raises(ValueError, match="one or two axes"):
        op.plot.regimes(result)


def test_a_store_of_several_seeds_loads_them_all(tmp_path):
    results = [capture(store=tmp_path, seed=seed) for seed in (0, 1)]
    shares = op.load(tmp_path)["share"]
    assert all(shares.sel(seed=seed).equals(results[seed]["share"]) for seed in (0, 1))
    assert not np.array_equal(*shares)


def test_the_start_matters(tmp_path):
    result = regimes({"predator_angle": np.arange(360)}, steps=4000, store=tmp_path)
    assert op.load(tmp_path).equals(result)
    assert (result["regime"] == 1).sum() == pytest.approx(110, abs=1)
    assert op.plot.regimes(result).get_xlabel() == "predator angle"


def test_figures_4_to_6_and_the_animation(tmp_path):
    assert op.plot.force(FORCE, limit=5).get_ylim()[1] > 0.3
    distances, sizes = op.plot.force(**MODEL).lines[0].get_data()
    np.testing.assert_allclose(sizes, FORCE(distances), rtol=1e-4)
    orbit = op.dynamics.limiting_orbit(WELLS, [-7, -7], **MODEL)
    triangle = op.plot.orbit(orbit).lines[0].get_xydata()
    sides = orbit.prey_radius, orbit.distance, orbit.predator_radius
    np.testing.assert_allclose(np.hypot(*np.diff(triangle, axis=0).T), sides, rtol=1e-5)
    arrows = op.plot.landscape(WELLS).collections[-1]
    assert np.all((arrows.U * (arrows.X + 7))[arrows.X < -7.5] < 0)

    paths = op.dynamics.chase(WELLS, [0.5, 0], [0, 2], **MODEL, dt=0.1, steps=600, every=10)
    assert np.array_equal(op.plot.chase(paths, WELLS).lines[1].get_xydata(), paths.trajectory[1][0])
    animation = op.plot.animate_chase(paths, WELLS, frames=3)
    animation.save(tmp_path / "chase.gif", dpi=30)
    assert Image.open(tmp_path / "chase.gif").n_frames == 3
    assert animation._repr_html_().count("data:image/png") == 3


def test_the_plot_of_populations_ends_where_a_run_did():
    value, rates = (lambda x: 0 * x, lambda x, y: 0 * x), op.dynamics.Rates(0, 0, 0, 1)
    settings = {"capacity": 4, "temperature": 0, "dt": 0.5, "steps": 100, "key": jr.key(0)}
    result = op.dynamics.branching(value, [0], [0, 0, 0], rates=rates, **settings)
    ax = op.plot.populations(result)
    assert ax.lines[1].get_xydata()[-1].tolist() == [result.stopped_at[0], 0]
    assert ax.lines[-1].get_label() == "stopped: extinct"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: capture(temperatures=[0.1, -1]), "temperatures must be"),
        (lambda: capture(x0=[0, 0, 0]), "the start must have the structure and shapes"),
        (lambda: capture(op.landscapes.muller_brown), "give centers and radii"),
        (lambda: capture(n_paths=0), "n_paths must be"),
        (lambda: regimes({"sigma": [1]}), "an axis of grid must be one of"),
        (lambda: regimes({"speed": [0.1, -1]}), "speed must be"),
        (lambda: op.plot.capture(None), "must come from sweeps.temperature_sweep"),
        (lambda: op.plot.landscape(op.landscapes.muller_brown), "give bounds"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
