"""The main window, its table of actions and its docks."""
