"""The benchmark's job, written for each peer as its users would write it.

Each module has `prepare()`, `work(number)` and `enqueue(asks)`, run by `python -m bench.peers`.
"""
