import random
from math import inf

import pytest

from edge_runtime.belt.odometer import Travel
from edge_runtime.config.station import RejectConfig
from edge_runtime.line.due import Plan, Schedule
from edge_runtime.reject.gate import Gate

GATE, HEART = 3, 4


class Bench:
    """A gate on a simulated clock and a simulated device. The belt moves a metre a second, from 0."""

    def __init__(self, *spans, answer_s=lambda: 0, **settings):
        self.now_s, self.up, self.coils, self.edges, self.answer_s = 0.0, True, {}, [], answer_s
        self.spans, self.frontier_mm, self.judging, self.planning, self.broken = spans, inf, True, True, set()
        self.gate = Gate(RejectConfig(host="plc", **settings), self, [GATE], lambda: self.now_s)

    def read(self, coil, _count):
        self.now_s += self.answer_s()
        return [self.coils.get(coil, False)] if self.up else None

    def write(self, coil, values):
        (on,), half_s = values, self.answer_s() / 2
        if self.up and coil not in self.broken and on != self.coils.get(coil, False):
            self.coils[coil] = on
            self.edges.append((coil, self.now_s + half_s, on))
        self.now_s += 2 * half_s
        return self.up

    def run_to(self, time_s):
        while self.now_s < time_s:
            if self.planning:
                schedule = Schedule(GATE, Travel(0, 0, 1000, 1000), self.spans, self.frontier_mm)
                self.gate.plan = Plan(self.now_s, [schedule], self.judging, 0)
            wait_s = self.gate.step()
            self.now_s += wait_s

    def changes(self, coil=GATE):
        return [(pytest.approx(at_s, abs=0.012), on) for changed, at_s, on in self.edges if changed == coil]

    @property
    def counts(self):
        stats = self.gate.stats()
        return stats.sent, stats.late, stats.failed


def test_the_coil_is_on_while_a_span_passes_and_for_at_least_a_pulse():
    bench = Bench((1000, 1300), (2000, 2010))
    bench.run_to(3)
    assert (bench.changes(), bench.counts) == ([(1, True), (1.3, False), (2, True), (2.1, False)], (2, 0, 0))


def test_what_has_no_verdict_when_it_reaches_the_gate_is_rejected():
    bench = Bench()
    bench.frontier_mm = 1500
    bench.run_to(2)
    bench.frontier_mm = 9000
    bench.run_to(3)
    assert bench.changes() == [(1.5, True), (2, False)]


@pytest.mark.parametrize(("settings", "changes"), [({}, [(2, True)]), ({"not_inspected": False}, [])])
def test_when_plans_stop_coming_the_gate_shuts_and_the_heart_stops(settings, changes):
    bench = Bench(heartbeat_coil=HEART, **settings)
    bench.run_to(1)
    bench.planning = False
    bench.run_to(5)
    assert bench.changes() == changes
    assert max(at_s for coil, at_s, _ in bench.edges if coil == HEART) < 2.05


def test_a_span_that_met_a_dead_device_is_counted_and_not_replayed():
    bench = Bench((1000, 1100))
    bench.up = False
    bench.run_to(1.5)
    assert bench.gate.stats().faulty_coils == [GATE]
    bench.up = True
    bench.run_to(3)
    assert (bench.changes(), bench.counts, bench.gate.stats().connected) == ([], (0, 0, 1), True)


def test_what_is_left_of_a_span_is_rejected_when_the_device_is_back():
    bench = Bench((1000, 2000))
    bench.up = False
    bench.run_to(1.5)
    bench.up = True
    bench.run_to(3)
    assert ([on for _, on in bench.changes()], bench.counts) == ([True, False], (1, 1, 0))
    assert bench.edges[0][1] < 1.57


@pytest.mark.parametrize("spans", [(), ((0, 9000),)])
def test_a_coil_that_something_else_changed_is_put_right(spans):
    bench = Bench(*spans)
    bench.run_to(1)
    bench.coils[GATE] = not spans
    bench.run_to(1.25)
    assert bench.coils[GATE] == bool(spans)


def test_the_heart_beats_twice_a_second_while_frames_are_judged():
    bench = Bench(heartbeat_coil=HEART)
    bench.run_to(1.2)
    bench.judging = False
    bench.run_to(4)
    assert [on for _, on in bench.changes(HEART)] == [True, False, True]


@pytest.mark.parametrize("coil", [GATE, HEART])
def test_a_coil_that_does_not_keep_its_value_is_a_fault(coil):
    bench, faulty = Bench((0, 9000), heartbeat_coil=HEART), []
    bench.broken = {coil}
    for step in range(1, 30):
        bench.run_to(step / 10)
        faulty.append(bench.gate.stats().faulty_coils)
    assert faulty == [[coil]] * 29
    assert len(bench.changes(HEART)) <= 1
    assert coil == GATE or bench.coils[GATE]


def test_a_slow_device_gets_every_pulse_on_time_and_its_heartbeat_too():
    rng = random.Random(0)
    starts_mm = [1000 + 450 * turn + rng.uniform(0, 250) for turn in range(70)]
    bench = Bench(
        *((mm, mm + 100) for mm in starts_mm), answer_s=lambda: rng.uniform(0.045, 0.08), heartbeat_coil=HEART
    )
    bench.run_to(34)
    for at_s in (mm / 1000 for mm in starts_mm):
        for moment_s in (at_s + 0.03, at_s + 0.1):
            assert [on for coil, edge_s, on in bench.edges if coil == GATE and edge_s <= moment_s][-1]
    assert bench.counts[1:] == (0, 0)
    assert len(bench.changes(HEART)) > 40
