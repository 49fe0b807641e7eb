"""The supervised Wishart classifier."""
