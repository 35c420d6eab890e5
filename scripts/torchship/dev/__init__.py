"""`dev`: one cell to work in, with the checkout installed editable."""
