"""What lets a stopped command go on."""
