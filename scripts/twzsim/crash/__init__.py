"""Campaigns of power cuts."""
