"""The tasks behind dev.py."""
