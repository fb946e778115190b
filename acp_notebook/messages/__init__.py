"""The typed messages between the kernel and the browser.

scripts/generate_messages.py writes the same types in TypeScript. Run it after changing one.
"""
