"""`fit`: choose the settings, run a method, and put the result together."""
