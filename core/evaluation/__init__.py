"""How good a map or a method is."""
