"""The user's arrays and frames: checked, encoded and standardised."""
