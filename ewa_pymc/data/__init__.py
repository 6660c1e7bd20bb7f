"""What users hand over, checked and turned into named float arrays."""
