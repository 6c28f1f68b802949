"""Many asks through random faults, then the promises checked from outside. See `__main__`."""
