"""What a style is: references, a recipe and the file that keeps them."""
