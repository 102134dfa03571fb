"""What a run leaves for people: labels files, overlays and previews."""
