"""Categories that are never observed: summing them out of the density, and recovering them afterwards."""
