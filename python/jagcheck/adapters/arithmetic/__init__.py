"""Real systems' arithmetic over rows: `python -m jagcheck.adapters.arithmetic NAME`.

Each family of kernels is a target of its own, since it has its own grade and conventions.
"""
