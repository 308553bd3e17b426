"""Views of values and of one step, which several panels share."""
