"""A prompt for each picture of a batch. Nothing here knows of styles."""
