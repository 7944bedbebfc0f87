"""Scored responses as packed bits, and the matrix protocol that every statistic runs on."""
