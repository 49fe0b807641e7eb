"""What the source can say about the target's classes."""
