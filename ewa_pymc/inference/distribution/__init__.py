"""The one-dimensional law exp(−ax²/2 + mx − b|x|), on which everything else rests."""
