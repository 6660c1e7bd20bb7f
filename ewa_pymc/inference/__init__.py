"""From a posterior to its mode, its moments and its draws."""
