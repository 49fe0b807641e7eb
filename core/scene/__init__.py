"""A product as a scene in one standard form, and what is estimated from a scene or a pair of them."""
