"""The benchmark's job, written for each peer as its users would write it.

Each module has `prepare()`, `work(number)` and `enqueuer()`, run by `python -m bench.peers`.
`enqueuer()` is a context manager that gives a function to enqueue a list of asks.
"""
