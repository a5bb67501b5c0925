"""Pictures, sound and the weather as words, and those words as one prompt."""
