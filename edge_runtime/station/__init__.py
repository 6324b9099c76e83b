"""The running station: the threads and the I/O around the line logic.

Each `camera` offers its frames to `workers`, which `infer` in parallel and keep them in order in a `frame_queue`. The
`loop` hands the results to `edge_runtime.line`, its findings to the `writer`, and its plan to the gate. The `link`
sends the outbox to the broker and takes commands, the `reporter` publishes state, and `station` puts them together.
"""
