"""The background event loop, jobs for the main thread, and interrupts."""
