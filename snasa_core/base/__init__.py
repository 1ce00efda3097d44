"""What every layer needs: errors, whole files, progress bars and credentials."""
