"""Victims, the trial loop and the verdict."""
