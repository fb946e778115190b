"""The files of a project as they were at some moment, and the copies that can bring them back."""
