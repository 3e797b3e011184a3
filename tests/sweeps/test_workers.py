import threading

from overparam_physics.sweeps._job import Layout, Task, run_at
from overparam_physics.sweeps._workers import Threads, local_slots


def test_a_further_task_compiles_while_the_others_train_and_then_waits():
    slots, finish = len(local_slots()), threading.Event()
    compiled, training = threading.Semaphore(0), threading.Semaphore(0)

    class Job:
        layout = Layout({}, steps=10)

        def work(self, task, saved, tick):
            compiled.release()
            tick(0.1)
            training.release()
            finish.wait(30)
            return []

    workers, running, futures = Threads(Job(), None), [], []
    while workers.has_room(task := Task((run_at(seed=len(running)),)), running):
        futures.append(workers.submit(task, [], running))
        running.append(task)
    try:
        assert len(running) > slots
        assert all(compiled.acquire(timeout=30) for _ in running)
        assert all(training.acquire(timeout=30) for _ in range(slots))
        assert not training.acquire(timeout=0.2)
    finally:
        finish.set()
    assert all(future.result(30)[0] == [] for future in futures)
    workers.stop([])
