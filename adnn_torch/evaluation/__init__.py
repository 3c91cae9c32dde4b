"""Metrics, significance and result tables."""
