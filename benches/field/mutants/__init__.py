"""Changes one thing at a time in the IR of real kernels, and counts the changes that a check finds."""
