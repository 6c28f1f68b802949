"""Callers, their keys and their sign-ins."""
