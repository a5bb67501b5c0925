"""The supported models, and the way to each one's attention."""
