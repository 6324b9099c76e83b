import random
import threading
import time

import numpy as np
import pytest

from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.station import frame_queue
from edge_runtime.station.frame_queue import OVERLOAD, STOPPED, TIMED_OUT, FrameQueue
from edge_runtime.station.workers import HungError, WorkerPool
from tests.support.servers import wait_until

JUDGED = Fault("error", "stands in for a verdict")


def capture(arrived_s=0.0):
    return Capture(np.zeros((10, 10), np.uint8), arrived_s, arrived_s)


def drain(pool, frames):
    """The results, from a pool that is given these frames."""
    results = []
    threading.Thread(target=lambda: ([pool.offer(each) for each in frames], pool.close()), daemon=True).start()
    pool.start()
    wait_until(lambda: pool.supervise() or results.extend(pool.take().results) or pool.finished)
    return results


def test_frames_are_inspected_in_parallel_and_come_out_in_order():
    together = threading.Barrier(4, timeout=60)

    def infer(capture, _allow):
        if capture.arrived_s < 4:
            together.wait()
        time.sleep(random.random() / 2000)
        return JUDGED

    results = drain(WorkerPool(infer, lambda: None, 4, None, 60), map(capture, range(300)))
    assert [(result.number, result.capture.arrived_s) for result in results] == [(n, n) for n in range(300)]


def test_a_hung_worker_is_replaced_and_one_that_was_allowed_longer_is_not():
    release = threading.Event()

    def infer(capture, hand):
        if capture.arrived_s == 1:
            release.wait()
        hand.allow(60)
        time.sleep(0.7 * (capture.arrived_s == 2))
        return JUDGED

    results = drain(WorkerPool(infer, lambda: None, 1, None, 0.5), map(capture, range(4)))
    release.set()
    assert [result.outcome for result in results] == [JUDGED, TIMED_OUT, JUDGED, JUDGED]


def test_a_pool_whose_replacements_hang_too_gives_up():
    release = threading.Event()
    with pytest.raises(HungError, match="4 frames at once"):
        drain(WorkerPool(lambda *_: release.wait(), lambda: None, 1, None, 0.02), map(capture, range(5)))
    release.set()


def test_under_overload_frame_age_stays_bounded_and_every_frame_is_accounted_for():
    queue, ages, results, job = FrameQueue(1, max_age_s=0.5), [], [], None
    for tick in range(1000):
        queue.put(capture(tick / 50), tick / 50)
        if tick % 5 == 0:  # five frames come while one is inspected
            if job:
                job.outcome = JUDGED
            job = queue.start(tick / 50, 60)
            ages.append(tick / 50 - job.capture.arrived_s)
        results += queue.take()
    queue.give_up(started_too=True)
    results += queue.take()
    assert max(ages) <= 0.5
    assert [result.number for result in results] == list(range(1000))
    assert sum(result.outcome is OVERLOAD for result in results) > 750


def test_waiting_frames_are_bounded_in_bytes_and_counted_at_a_stop(monkeypatch):
    monkeypatch.setattr(frame_queue, "MAX_WAITING_BYTES", 300)
    queue = FrameQueue(1, max_age_s=9)
    for _ in range(5):
        queue.put(capture(), 0)
    queue.give_up(started_too=False)
    assert [result.outcome for result in queue.take()] == [OVERLOAD] * 2 + [STOPPED] * 3
