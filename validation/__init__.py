"""Long statistical checks, run outside CI. Each resumes from build/validation/ if it is stopped."""
