"""The comparison behind `scripts/compare mobilenet`."""
