"""Benchmarks, run with `python dev.py bench NAME`."""
