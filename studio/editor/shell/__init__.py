"""The parts of the window around the canvas: files, navigation, outline, problems and help."""
