"""The benchmark: `python -m bench --help`. Each section's docstring says how it is measured."""
