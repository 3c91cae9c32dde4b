"""What every layer needs: errors, ragged arrays, files, progress and devices."""
