"""One self-contained HTML page on how a model did."""
