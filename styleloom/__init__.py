"""The library behind the nodes."""
