"""Run tools and action blocks."""
