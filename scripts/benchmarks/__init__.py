"""Benchmarks of twzsim itself."""
