"""What belongs to the user: settings, models, keys and trust."""
