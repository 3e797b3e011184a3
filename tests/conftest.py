import contextlib
import signal
import threading
import time

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def press_ctrl_c():
    """Sends this process a real SIGINT, and requires an answer within two seconds."""

    @contextlib.contextmanager
    def press(after=0.0, when=lambda: True):
        sent = []

        def send():
            time.sleep(after)
            while not when():
                time.sleep(0.02)
            sent.append(time.monotonic())
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=send, daemon=True).start()
        with pytest.raises(KeyboardInterrupt) as caught:
            yield caught
        signal.signal(signal.SIGINT, previous)
        assert time.monotonic() - sent[0] < 2

    return press
