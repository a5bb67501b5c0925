"""Style alignment in plain PyTorch."""
