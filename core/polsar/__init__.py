"""Polarimetry on arrays: bases, window means, features and the scene simulator."""
