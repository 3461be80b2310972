"""Statistics of a study's tables, and its report."""
