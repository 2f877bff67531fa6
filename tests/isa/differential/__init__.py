"""Compares an engine's instructions with the host's. docs/conformance.md describes it."""
