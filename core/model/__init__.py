"""A trained model: its features, its method and its file."""
