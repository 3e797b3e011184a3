"""What the capacity sweep is compared with: plain JAX and DeepXDE, from the same first weights."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax

HERE = Path(__file__).parent
PEERS = HERE.parent / ".peers"
BACKENDS = "tensorflow.compat.v1", "tensorflow xla", "tensorflow", "pytorch"


def plain_jax(data, batch, steps):
    """One run as a researcher would write it: from weights and a seed to the last test error."""
    optimizer, eval_every = optax.adam(1e-4), min(steps, 250)
    train, test = ((*split.inputs, split.targets) for split in (data.train, data.test))

    def loss(params, u, t, y):
        layers, bias = params
        for w, b in layers[:3]:
            u = jax.nn.relu(u @ w + b)
        for w, b in layers[4:]:
            t = jax.nn.relu(t @ w + b)
        return jnp.mean((jnp.sum((u @ layers[3][0] + layers[3][1]) * t, 1) + bias - y) ** 2)

    def step(carry, rows):
        params, state = carry
        samples = [x[rows] for x in train] if batch else train
        updates, state = optimizer.update(jax.grad(loss)(params, *samples), state)
        return (optax.apply_updates(params, updates), state), None

    def stretch(carry, key):
        # With replacement, which is cheaper than the sweep's reshuffling.
        rows = jr.randint(key, (eval_every, batch or 0), 0, len(data.train))
        carry, _ = jax.lax.scan(step, carry, rows)
        return carry, jnp.stack([loss(carry[0], *train), loss(carry[0], *test)])

    def run(weights, seed):
        params = [(w.T, jnp.zeros(len(w))) for w in weights], jnp.zeros(())
        keys = jr.split(jr.key(seed), steps // eval_every)
        with jax.default_matmul_precision("highest"):
            return jax.lax.scan(stretch, (params, optimizer.init(params)), keys)[1]

    return run


class DeepXDE:
    """A process on each core for each backend, in an environment of their own."""

    def __init__(self, data):
        if not PEERS.exists():
            subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
            subprocess.run([PEERS / "bin/pip", "install", "-r", HERE / "peers.txt"], check=True)
        self.folder = tempfile.TemporaryDirectory()
        self.arrays = {
            f"{name}_{part}": array
            for name, split in data.splits.items()
            for part, array in zip("uty", (*split.inputs, split.targets), strict=True)
        }
        self.workers = {
            backend: [self._start(*backend.split(), core=core) for core in os.sched_getaffinity(0)]
            for backend in BACKENDS
        }

    def _start(self, backend, *options, core):
        with open(Path(self.folder.name, "log"), "a") as log:
            return subprocess.Popen(
                [PEERS / "bin/python", HERE / "_deepxde_worker.py", str(core), *options],
                env=os.environ | {"DDE_BACKEND": backend, "CUDA_VISIBLE_DEVICES": ""},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def _ask(self, workers, lines):
        for worker, line in zip(workers, lines, strict=True):
            print(line, file=worker.stdin, flush=True)
        if not all(answers := [worker.stdout.readline() for worker in workers]):
            raise RuntimeError(f"DeepXDE failed:\n{Path(self.folder.name, 'log').read_text()}")
        return answers

    def train(self, backend, weights, batch, steps):
        """One model on each core. Gives the seconds a model, and the models' test errors."""
        workers, requests = self.workers[backend][: len(weights)], []
        for run, own in enumerate(weights[: len(workers)]):
            path = f"{self.folder.name}/{run}.npz"
            np.savez(path, **self.arrays, **{f"weight{i}": w for i, w in enumerate(own)})
            request = {"arrays": path, "batch": batch, "steps": steps}
            requests.append(json.dumps(request))
        self._ask(workers, requests)
        seconds, errors = np.transpose([*map(json.loads, self._ask(workers, [""] * len(workers)))])
        return 1 / np.sum(1 / seconds), errors
