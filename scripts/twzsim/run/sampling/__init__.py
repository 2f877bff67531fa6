"""--sample: the quick engine runs the program, and gem5 measures windows of it."""
