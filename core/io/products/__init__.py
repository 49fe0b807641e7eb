"""Each module lists the bands of one kind of product. The `bands` package works out what they hold."""
