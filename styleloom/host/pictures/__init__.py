"""Pictures and style files on their way in and out."""
