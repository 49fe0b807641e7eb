"""From scenes and labels to a model."""
