"""The relay's own rules, run on a simulated clock against a simulated crowd."""
