"""Users' files in, scored rows out."""
