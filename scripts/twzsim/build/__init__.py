"""Compiling: twzsim's own sources, guest libraries, and the cache that keeps them."""
