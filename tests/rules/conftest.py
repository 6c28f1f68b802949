from hypothesis.internal.conjecture import providers

# Hypothesis mixes in constants from whichever of our modules are imported, so the same seed would
# give other examples when other tests have run first.
assert providers._get_local_constants
providers._get_local_constants = lambda: providers._local_constants
