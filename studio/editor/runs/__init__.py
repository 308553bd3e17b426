"""Starts, follows and controls runs for the panels that show them."""
