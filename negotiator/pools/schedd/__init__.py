"""What a schedd does to the ads of its jobs, for the embedded pool and the simulator alike."""
