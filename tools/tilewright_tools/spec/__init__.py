"""Reads a spec: YAML text, to checked plain data, to variants and rules."""
