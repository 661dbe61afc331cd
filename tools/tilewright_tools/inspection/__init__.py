"""Judges kernels without running them, from the assembly that compilers make of them."""
