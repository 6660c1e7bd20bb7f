"""Compilation and threads: what every numerical stage runs on."""
