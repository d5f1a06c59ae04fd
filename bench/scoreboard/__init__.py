"""Times fuselet against other CPU runtimes, in turns and at the same accuracy."""
