"""Classes, and the pixels that are labelled with them."""
