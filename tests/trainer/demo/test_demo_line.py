import shutil

from edge_runtime import Inspector
from trainer.demo.line import calibrate_on_good_cloth, defects_of_frame, line_frame
from trainer.progress import silent


def test_the_demos_threshold_comes_from_a_long_enough_run_and_tells_its_line_apart(cloth_model, tmp_path):
    model = shutil.copy(cloth_model, tmp_path / "cloth.onnx")
    assert calibrate_on_good_cloth(model, silent).is_backed
    inspector = Inspector(model)
    alarms = [number for number in range(60) if inspector.inspect(line_frame(number)).verdict == "defect"]
    assert alarms == list(filter(defects_of_frame, range(60)))
