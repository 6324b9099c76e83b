"""The running station.

Each camera has a `lane`, whose workers `judge` frames in parallel. Its `recorder` takes the results in order, and
makes events, gaps and reject signals of them. The `link` sends the outbox to the broker and takes commands, the
`reporter` publishes state, and `station` puts them together.
"""
