"""Replacing a running station's model: keys, signed orders, the workstation's side and the station's."""
