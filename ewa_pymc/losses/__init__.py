"""One file for each family of response: its loss, and the least-squares problem that mimics it."""
