"""The ways in which labels are stored: class folders, a CSV, and the exports of labelling tools."""
