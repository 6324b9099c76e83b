"""The training data: labelled photos are read, audited for faults and duplicates, and augmented."""
