"""A styled run of a sampler."""
