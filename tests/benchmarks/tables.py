"""Markdown tables for the benchmarks of the methods."""


def print_table(header, rows):
    """Print each row as it arrives, since some take a while."""
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
