"""What the sweep engine costs: storing, two Dask workers, and 10,000 tiny runs.

python benchmarks/store.py [storing] [workers] [tiny]
"""

import sys
import tempfile
import time

import jax.random as jr
from dask.distributed import Client, LocalCluster

import overparam_physics as op
from overparam_physics.sweeps._store import Store


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def cluster():
    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def storing():
    """Time inside the store, since two whole sweeps differ by more than that from noise alone."""
    spent = {"join": 0.0, "save": 0.0}

    def clocked(name, method):
        # Workers wait for the first, but train on during the second, which only takes CPU time.
        clock = time.perf_counter if name == "join" else time.thread_time

        def call(*args):
            began = clock()
            result = method(*args)
            spent[name] += clock() - began
            return result

        return call

    for name in spent:
        setattr(Store, name, clocked(name, getattr(Store, name)))
    data = op.data.pendulum(1000, 200, key=jr.key(0))
    grid = {"widths": [4, 7, 14, 21, 32, 64], "label_noise": [0, 0.1], "steps": 50_000}
    with tempfile.TemporaryDirectory() as store:
        total = seconds(lambda: op.capacity_sweep(data, **grid, store=store, progress=False))
        print(
            f"sweep {total:.1f} s: identifying {spent['join']:.2f} s, "
            f"writing {spent['save']:.2f} CPU s"
        )
        again = seconds(lambda: op.capacity_sweep(data, **grid, store=store, progress=False))
        print(f"the same call again {again:.2f} s, load {seconds(lambda: op.load(store)):.2f} s")
        print(op.load(store)["endpoint"].sel(split="test").median("seed").to_pandas())


def workers():
    data = op.data.pendulum(1000, 200, key=jr.key(0))

    def run(executor, steps):
        op.capacity_sweep(data, widths=21, seeds=32, steps=steps, executor=executor, progress=False)

    with cluster() as local, Client(local) as client:
        for name, executor in ("threads", None), ("two workers", client), ("one worker", client):
            if name == "one worker":
                client.retire_workers(list(client.nthreads())[:1])
            run(executor, 1)  # imports; a worker compiles again for each sweep
            print(f"{name}: {seconds(lambda executor=executor: run(executor, 10_000)):.1f} s")


def tiny():
    def run(**options):
        op.sweep(lambda key, x: x + 1, {"x": range(10_000)}, progress=False, **options)

    with tempfile.TemporaryDirectory() as store, cluster() as local, Client(local) as client:
        cases = {
            "threads": {},
            "traced": {"traced": "x"},
            "store": {"store": store},
            "Dask": {"executor": client},
        }
        for name, options in cases.items():
            op.sweep(lambda key: 0, {}, seeds=8, executor=options.get("executor"), progress=False)
            print(f"{name}: {seconds(lambda options=options: run(**options)) * 100:.0f} µs a run")
        print(f"load: {seconds(lambda: op.load(store)):.2f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["storing", "workers", "tiny"]:
        {"storing": storing, "workers": workers, "tiny": tiny}[name]()
