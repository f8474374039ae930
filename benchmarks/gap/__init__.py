"""Planted gaps: an altered simulator stands in for reality."""
