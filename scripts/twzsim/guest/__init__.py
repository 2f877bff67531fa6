"""Guest programs: finding one, compiling it, and the files that boot it."""
