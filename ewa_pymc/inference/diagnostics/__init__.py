"""One verdict on a set of draws, with its reasons in plain words."""
