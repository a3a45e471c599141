"""Let the data choose what the user has left out: the noise, and the warp of each smooth."""
