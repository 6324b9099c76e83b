"""What a station keeps on disk for others: events until the broker has them, and recent frames for teaching."""
