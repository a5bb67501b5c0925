"""A set of prompts: how it is typed, which items it has, and the files that they become."""
