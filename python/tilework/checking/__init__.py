"""Python's side of `tilework check` and of TRITON_INTERPRET. The checking itself is in src/check."""
