"""The Tilewright kernel generator and its command line."""
