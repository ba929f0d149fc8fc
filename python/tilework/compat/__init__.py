"""What exists only to resemble Triton's internals, for the projects that reach into them."""
