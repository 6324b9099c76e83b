"""From pixels to the belt: how far it has moved, where a defect lies on it, and whether it was seen before."""
