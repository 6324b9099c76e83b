import pytest

from edge_runtime.cameras.clock import SourceClock


def test_frames_that_were_held_up_keep_their_time_however_long_the_queue():
    clock = SourceClock()
    assert clock.sent_s(0, 100, awaited=True) == 100
    assert [clock.sent_s(stamp_s, 100 + 2 * stamp_s, awaited=False) for stamp_s in range(1, 30)] == list(
        range(101, 130)
    )


@pytest.mark.parametrize("drift", [-1e-3, 1e-3])
def test_a_drifting_clock_is_followed(drift):
    clock = SourceClock()
    errors_s = [clock.sent_s(at_s * (1 + drift), at_s + 0.3 * (at_s % 3), awaited=True) - at_s for at_s in range(3600)]
    assert max(map(abs, errors_s)) < 0.01


@pytest.mark.parametrize("stamps_s", [[0, 0, 0], [500, 1, 2], [1, 900, 901]])
def test_missing_or_reset_timestamps_leave_the_time_of_arrival(stamps_s):
    clock = SourceClock()
    assert [clock.sent_s(stamp_s, 50 + at_s, awaited=True) for at_s, stamp_s in enumerate(stamps_s)] == [50, 51, 52]
