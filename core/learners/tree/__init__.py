"""Decision trees: one node format and one walk, whatever grew them."""
