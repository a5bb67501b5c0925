"""The helper models for captions, sound and scores."""
