"""Outcomes as people read them."""
