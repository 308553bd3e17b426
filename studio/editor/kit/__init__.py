"""What every panel is made of: the theme, small widgets, dialogs, wording and preferences."""
