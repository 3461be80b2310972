"""Present and future climate from CHELSA and WorldClim, for one region."""
