"""The Krylov methods, and the loops that drive them. Internal."""

__all__: list[str] = []
