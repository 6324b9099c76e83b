"""Loose objects on a belt: finding them in a frame, cutting each one out, and following it from frame to frame."""
