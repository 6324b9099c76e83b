from itertools import pairwise

from edge_runtime.line.gaps import BURST, GapLog, Stretch
from edge_runtime.station.frame_queue import OVERLOAD


def report(ticks, length_mm, touches):
    log, reports, added_mm = GapLog(None), [], 0
    for tick in range(ticks + 150):
        now_s = tick / 10
        if tick < ticks:
            added_mm += log.add(
                Stretch(OVERLOAD, now_s, now_s, 10 * tick, 10 * tick + length_mm, 1), now_s, touches=touches
            )
        reports += [(now_s, stretch) for stretch in log.take_due(now_s)]
    return reports, added_mm


def test_a_long_trouble_is_reported_soon_then_seldom_and_in_full():
    reports, added_mm = report(250, 10, touches=True)
    assert [round(now_s) for now_s, _ in reports] == [1, 11, 21, 26]
    assert sum(stretch.frames for _, stretch in reports) == 250
    assert (reports[0][1].from_mm, reports[-1][1].to_mm, added_mm) == (0, 2500, 2500)


def test_separate_stretches_are_exact_gaps_until_there_are_too_many():
    reports, added_mm = report(1000, 4, touches=False)
    gaps = [(stretch.from_mm, stretch.to_mm) for _, stretch in reports]
    assert gaps[:BURST] == [(10 * tick, 10 * tick + 4) for tick in range(BURST)]
    assert len(gaps) <= BURST + 110
    assert all(earlier[1] < later[0] for earlier, later in pairwise(gaps))
    assert all(any(front <= 10 * tick and 10 * tick + 4 <= back for front, back in gaps) for tick in range(1000))
    assert added_mm == sum(back - front for front, back in gaps)
