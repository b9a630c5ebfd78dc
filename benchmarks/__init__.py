"""nullsight and published packages, side by side. Run `python -m benchmarks --help`."""
