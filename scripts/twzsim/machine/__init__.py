"""The simulated hardware, as validated parameters."""
