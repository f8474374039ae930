"""Signing in, the campaigns, and the dashboards."""
