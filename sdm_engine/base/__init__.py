"""What every other package needs: errors, settings, progress, threads, names and output files."""
