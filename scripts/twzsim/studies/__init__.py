"""The papers' tables, and the quick engine against gem5."""
