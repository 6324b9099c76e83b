"""`python -m edge_runtime` is the `beltsight` command."""

from edge_runtime.commands import main

main(prog_name="beltsight")
