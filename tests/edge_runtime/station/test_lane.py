import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.station import lane as lane_module
from edge_runtime.station.lane import OVERLOAD, STOPPED, Lane

JUDGED = Fault("error", "stands in for a verdict")


def capture(arrived_s=0.0):
    return Capture(np.zeros((10, 10), np.uint8), arrived_s, arrived_s)


def test_frames_are_judged_in_parallel_and_recorded_in_order():
    results, together = [], threading.Barrier(4, timeout=60)

    def judge(capture):
        if capture.arrived_s < 4:
            together.wait()
        time.sleep(random.random() / 2000)
        return JUDGED

    lane = Lane(judge, results.append, workers=4, max_age_s=None)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(4):
            pool.submit(lane.work)
        for index in range(1000):
            lane.offer(capture(index))
        lane.close(finish=True)
    assert [(result.number, result.capture.arrived_s) for result in results] == [(n, n) for n in range(1000)]


def test_under_overload_frame_age_stays_bounded_and_every_frame_is_accounted_for():
    now_s, ages, results = 0.0, [], []

    def slow_judge(frame):
        nonlocal now_s
        ages.append(now_s - frame.arrived_s)
        for _ in range(5):  # five frames come while one is inspected
            now_s += 0.02
            if now_s < 19.99:
                lane.offer(capture(now_s))
            else:
                lane.close(finish=True)
        return JUDGED

    lane = Lane(slow_judge, results.append, workers=1, max_age_s=0.5, clock=lambda: now_s)
    lane.offer(capture(0))
    lane.work()
    assert max(ages) <= 0.5
    assert [result.number for result in results] == list(range(1000))
    assert sum(result.outcome is OVERLOAD for result in results) == 1000 - len(ages) > 750


def test_waiting_frames_are_bounded_in_bytes_and_counted_at_a_stop(monkeypatch):
    monkeypatch.setattr(lane_module, "MAX_WAITING_BYTES", 300)
    results = []
    lane = Lane(lambda _: JUDGED, results.append, workers=1, max_age_s=9, clock=lambda: 0)
    for _ in range(5):
        lane.offer(capture())
    lane.close(finish=False)
    lane.work()
    assert [result.outcome for result in results] == [OVERLOAD] * 2 + [STOPPED] * 3
