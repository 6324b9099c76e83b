"""A simulated line, to show the whole job with no camera, no broker and no data."""
