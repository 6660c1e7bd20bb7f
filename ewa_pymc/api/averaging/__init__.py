"""The parts of `average`."""
