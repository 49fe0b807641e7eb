"""Image filters that know nothing of radar."""
