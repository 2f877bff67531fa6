"""Whole-system checkpoints, from the host: settings, reports, clients and power cuts."""
