"""Figures. Each takes an optional `ax` and returns what it drew on; none calls `show`."""
