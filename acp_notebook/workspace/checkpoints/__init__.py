"""Copies of the files in the roots, as they were at some moment. Git is never used."""
