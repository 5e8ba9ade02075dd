"""Puts a grid with rows removed, or with a few long links, back into its box."""
