"""The timeline in the Run tab."""
