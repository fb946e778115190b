"""Marks a finished turn when later work in the kernel changes what its answer rests on."""
