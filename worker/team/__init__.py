"""The people whom the operator names, and who vote in private."""
