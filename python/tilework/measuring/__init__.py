"""The tools that measure and explain kernels: bench, profile, explain, trace and doctor."""
