"""The capacity sweep, as a job for the engine."""
