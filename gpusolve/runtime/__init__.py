"""Devices, and how a primitive is compiled, launched and replayed on them. Internal."""

__all__: list[str] = []
