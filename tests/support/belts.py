"""Comparing a station's object events, and its valves, with a belt whose objects are known.

The truth has each object's label, and its centre in frame 0. The belt carries it down.
"""

from collections import defaultdict

import numpy as np


def events_by_object(events, truth, travel_px):
    """For each true object, its events; and the events of no object. `travel_px` gives the belt's travel at a frame."""
    centres, found = np.array([(each["x"], each["y"]) for each in truth]), defaultdict(list)
    for event in events:
        x, y, width, height = event["box"]
        offsets = np.abs(centres - (x + width / 2, y + height / 2 - travel_px(event["frame"])))
        nearest = int(np.hypot(*offsets.T).argmin())
        found[nearest if (offsets[nearest] < (width / 2, height / 2)).all() else None].append(event)
    return [found[number] for number in range(len(truth))], found[None]


def is_blown(plc, coil, at_s):
    """Whether a valve was open at a moment."""
    return next((on for changed_s, on in reversed(plc.changes(coil)) if changed_s <= at_s), False)
