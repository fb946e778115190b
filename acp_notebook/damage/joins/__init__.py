"""Counts the rows that a join drops or multiplies, and weighs it before it is made."""
