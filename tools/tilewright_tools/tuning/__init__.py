"""Finds the fastest selection rules for one core, by timing the operators under each."""
