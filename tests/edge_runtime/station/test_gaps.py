from edge_runtime.station.gaps import GapLog, Stretch
from edge_runtime.station.lane import OVERLOAD


def test_a_long_trouble_is_reported_soon_then_seldom_and_in_full():
    log, reports = GapLog(), []
    for tick in range(400):
        now_s = tick / 10
        if tick < 250:
            log.add(Stretch(OVERLOAD, now_s, now_s, tick, tick + 5, frames=1), now_s)
        reports += [(now_s, stretch) for stretch in log.take_due(now_s)]
    assert [round(now_s) for now_s, _ in reports] == [1, 11, 21, 26]
    assert sum(stretch.frames for _, stretch in reports) == 250
    assert (reports[0][1].from_mm, reports[-1][1].to_mm) == (0, 254)
