"""Trains DeepXDE's DeepONet on one core, for capacity.py. It runs in the peers' environment.

    DDE_BACKEND=... python _deepxde_worker.py CORE [xla]

Each line of input is a request, as JSON, and is answered by one line of output.
"""

import json
import os
import sys
import time

os.sched_setaffinity(0, {int(sys.argv[1])})  # before the backends count their threads
answers, sys.stdout = sys.stdout, sys.stderr

import deepxde as dde  # noqa: E402
import numpy as np  # noqa: E402

if "xla" in sys.argv:
    dde.config.enable_xla_jit()


def network(weights, inputs):
    """A DeepONet that starts from the given weights; each backend takes them in its own way."""
    backend, width = dde.backend.backend_name, len(weights[0])
    layers = [100, *[width] * 4], [1, *[width] * 4]
    if backend == "tensorflow.compat.v1":
        dde.backend.tf.reset_default_graph()
    net = dde.nn.DeepONet(*layers, "relu", "Glorot normal")
    if backend == "tensorflow.compat.v1":
        net.kernel_initializer = lambda shape, **_: dde.backend.tf.constant(weights.pop(0).T)
    elif backend == "tensorflow":
        net(inputs)  # builds the layers
        for layer, weight in zip([*net.branch.denses, *net.trunk.denses], weights, strict=True):
            layer.kernel.assign(weight.T)
    else:
        for layer, weight in zip([*net.branch.linears, *net.trunk.linears], weights, strict=True):
            layer.weight.data = dde.backend.as_tensor(weight)
    return net


def build(arrays):
    train, test = (
        [(arrays[f"{split}_u"], arrays[f"{split}_t"]), arrays[f"{split}_y"][:, None]]
        for split in ("train", "test")
    )
    net = network([arrays[f"weight{layer}"] for layer in range(8)], test[0])
    model = dde.Model(dde.data.Triple(*train, *test), net)
    is_keras = dde.backend.backend_name == "tensorflow"  # whose epsilon is ten times the others'
    adam = dde.backend.tf.keras.optimizers.Adam(1e-4, epsilon=1e-8) if is_keras else "adam"
    model.compile(adam, lr=1e-4, verbose=0)
    return model


for line in sys.stdin:
    request = json.loads(line)
    settings = {"batch_size": request["batch"], "display_every": 250, "verbose": 0}
    model = build(dict(np.load(request["arrays"])))
    model.train(iterations=1, **settings)  # traces and compiles, which isn't held against it
    print(file=answers, flush=True)
    sys.stdin.readline()  # all cores start together
    began = time.perf_counter()
    history, _ = model.train(iterations=request["steps"] - 1, **settings)
    seconds = (time.perf_counter() - began) * request["steps"] / (request["steps"] - 1)
    print(json.dumps([seconds, float(history.loss_test[-1][0])]), file=answers, flush=True)
