"""What each band of a product holds, and in which units."""
