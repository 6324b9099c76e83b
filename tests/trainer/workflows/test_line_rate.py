import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime import Inspector
from edge_runtime.commands import main
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from edge_runtime.station.station import run_station
from tests.support.stations import station_config
from trainer.demo.cloth import save_cloth_photos, simulate_cloth
from trainer.demo.lumps import SimulatedBelt
from trainer.workflows.line_rate import LineRun, Pace, PlantRate, threshold_for
from trainer.workflows.line_run import score_recording

RATE, PACE = PlantRate(1, "100m"), Pace(frame_length_mm=100)


@pytest.mark.parametrize(("frames", "least"), [(1000, 0.15), (3000, 0.15), (20_000, 0.5)])
def test_most_runs_hold_the_rate_without_a_needless_margin(frames, least):
    rng = np.random.default_rng(0)
    found = np.array([threshold_for(LineRun(rng.gumbel(0, 0.7, frames), PACE), RATE).threshold for _ in range(100)])
    rates = 1000 * -np.expm1(-np.exp(-found / 0.7))
    assert np.mean(rates <= 1) >= 0.88
    assert np.median(rates) > least


def test_overlapping_frames_are_one_false_alarm():
    places = np.random.default_rng(1).gumbel(0, 0.7, 3000)
    overlapping = LineRun(np.repeat(places, 4), Pace(frame_length_mm=100, mm_per_frame=25))
    apart, together = (threshold_for(run, RATE) for run in (LineRun(places, PACE), overlapping))
    assert together.threshold == pytest.approx(apart.threshold)
    assert [index // 4 for index in overlapping.highest(5)] == np.argsort(-places)[:5].tolist()


def test_answers_decide_what_counts_as_a_false_alarm():
    scores = np.random.default_rng(2).gumbel(0, 0.7, 3000)
    clean = threshold_for(LineRun(scores, PACE), RATE).threshold
    run = LineRun(np.append(scores, [30, 8, 8]), PACE)
    unasked = threshold_for(run, RATE)
    assert (unasked.set_aside, unasked.threshold > clean) == ([3000], True)
    answered = threshold_for(run, RATE, dict.fromkeys(run.highest(3), True))
    assert (answered.threshold, len(answered.caught)) == (pytest.approx(clean, abs=0.01), 3)
    assert threshold_for(run, RATE, {3000: False}).threshold > unasked.threshold


@pytest.mark.parametrize(
    ("text", "frames", "advice"),
    [
        ("1/100m", None, "needs a run of 300 m. This one has 60 m"),
        ("10 / 1,000 objects", 6000, "The run of 600 objects backs a rate of 10 for each 1,000 objects"),
        ("0.5/hour", 6000, "needs a run of 6.0 hours. This one has 10 minutes"),
    ],
)
def test_it_says_how_long_a_run_the_rate_needs(text, frames, advice):
    run = LineRun(np.random.default_rng(3).normal(size=600), Pace(100, frame_rate_hz=10), frames)
    assert advice in threshold_for(run, PlantRate.parse(text)).advice()


@pytest.mark.parametrize("text", ["", "1", "0/hour", "-1/hour", "1/day", "1,5/100m", "nan/hour"])
def test_a_rate_that_is_not_clear_is_refused(text):
    with pytest.raises(BeltsightError, match="as in 1/100m"):
        PlantRate.parse(text)


def test_calibrate_lists_the_highest_frames_and_takes_the_answer(tmp_path, cloth_model):
    run = save_cloth_photos(tmp_path / "run", {"good": 40, "hole": 1}, seed=100)
    command = ["calibrate", str(cloth_model), str(run), "-o", str(tmp_path / "new.onnx"), "--rate", "1/100m"]
    assert "Give --mm-per-frame" in CliRunner().invoke(main, command).output
    output = CliRunner().invoke(main, [*command, "--mm-per-frame", "128", "--defects", "1"]).output
    assert "hole" in next(line for line in output.splitlines() if line.startswith("1 "))
    assert "1 caught, 0 missed" in output
    assert "needs a run of 300 m" in output
    assert f"{Inspector(tmp_path / 'new.onnx').info.threshold:.2f}, for false alarms at 1 for each 100 m" in output
    assert len(list(tmp_path.glob("new.pictures/line/highest/*.png"))) == 20


def test_a_defect_that_alarms_in_only_some_of_its_frames_is_not_called_caught():
    scores = np.random.default_rng(4).normal(size=3000)
    scores[100:105], scores[200:205], scores[-2:] = [0, 9, 9, 20, 9], [0, 0, 20, 9, 9], 20
    pace, answers = Pace(100, 20), {103: True, 202: True, 2998: True}
    found = threshold_for(LineRun(scores, pace, may_pass_over=True), RATE, answers)
    assert (found.caught, found.marginal, found.missed) == ([103, 2998], [202], [])
    assert threshold_for(LineRun(scores, pace), RATE, answers).caught == list(answers)


def test_a_station_that_passes_over_frames_scores_what_the_run_promised(tmp_path, cloth_model, broker, collector):
    step, frames, holes = 50, 48, range(400, 2400, 410)
    cloth = simulate_cloth(3, size=(256, 256 + step * frames))[0]
    for y in holes:
        cloth[y : y + 4, 126:130] //= 3
    for number in range(frames):
        save_png(cloth[(frames - number) * step :][:256], tmp_path / f"run/{number:02}.png")
    run = score_recording(cloth_model, tmp_path / "run", Pace(256, step), tmp_path / "new.onnx").run
    camera = {"source": str(tmp_path / "run"), "model": cloth_model, "mm_per_pixel": 1, "mm_per_frame": step}
    assert run_station(station_config(tmp_path, broker.url, camera)).defects == len(holes)
    collector.wait_for_status("line", "stopped")
    assert collector.all("top/status")[-1]["passed_over"] > frames / 2

    places = sorted(run.alarms(Inspector(cloth_model).info.threshold))
    scores = np.array([event["score"] for event in collector.all("defect")])
    assert run.may_pass_over and len(places) == len(holes)
    assert (scores >= np.array([run.sure_score(place) for place in places]) - 0.01).all()
    assert (scores <= run.scores[places] + 0.01).all()
    assert (scores < run.scores[places] - 0.1).any(), "the station happened on the best frame of every hole"


def test_a_recipes_region_and_threshold_work_on_a_trained_model(cloth_model):
    frame, [(x, y, _, _)] = simulate_cloth(7, ["hole"])
    wide, inspector = np.hstack([np.zeros_like(frame), frame]), Inspector(cloth_model)
    whole, cut = inspector.inspect(frame), inspector.adjusted(None, (256, 0, 256, 256)).inspect(wide)
    assert (cut.score, cut.regions[0].box[0] - 256) == (whole.score, whole.regions[0].box[0])
    assert np.allclose(cut.regions[0].box[:2], (x + 256, y), atol=24)
    assert inspector.adjusted(whole.score + 1, None).inspect(frame).verdict == "good"
    assert inspector.adjusted(-10, None).inspect(simulate_cloth(8)[0]).labels


def test_loose_objects_count_once_each(tmp_path, lump_model):
    belt = SimulatedBelt(["coal"] * 36, seed=1)
    for number, travel in enumerate(range(0, belt.length, 100)):
        save_png(belt.frame(travel), tmp_path / f"run/{number:03}.png")
    run = score_recording(lump_model, tmp_path / "run", Pace(), tmp_path / "new.onnx").run
    assert run.amount("1000objects") == pytest.approx(0.036, abs=0.002)
