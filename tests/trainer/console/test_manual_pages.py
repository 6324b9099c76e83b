"""The station files that the walk-through and the set-up page have a newcomer type."""

import shutil

import pytest

from edge_runtime.config.station import load_station_file
from edge_runtime.station.preflight import preflight
from edge_runtime.updates.keys import generate_keys
from tests.test_docs import ROOT, blocks


@pytest.mark.parametrize(("page", "has_gate"), [("first-line.md", True), ("setup.md", False)])
def test_the_station_file_passes_its_check_and_lets_the_console_push(page, has_gate, cloth_model, tmp_path):
    generate_keys(tmp_path / "beltsight.key")
    shutil.copy(cloth_model, tmp_path / "model.onnx")
    (tmp_path / "station.toml").write_text("".join(blocks(ROOT / "docs" / page, "toml")))
    equipment = preflight(load_station_file(tmp_path / "station.toml"))  # it contacts no device
    assert (len(equipment.keys), equipment.gate is not None) == (1, has_gate)
