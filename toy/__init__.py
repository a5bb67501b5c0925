"""Small trained models, the drawn world that they know, and its judge."""
