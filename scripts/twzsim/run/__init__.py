"""One simulation: its engine, its inputs and its result."""
