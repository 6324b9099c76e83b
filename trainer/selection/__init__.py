"""Model selection: cross-validation picks the methods, fusion weights and threshold of a detector or classifier."""
