"""Shows the JSON of benchmarks and comparisons as a web page, or as one chart."""
