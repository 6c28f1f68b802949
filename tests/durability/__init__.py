"""Each promise in docs/guarantees.md, tried on real processes.

Most of these tests wait for a lease or a timeout. So a module's autouse fixtures set every scene
first, and the waits run side by side.
"""
