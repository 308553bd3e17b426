"""What every layer uses: problems, JSON values, text files, expressions, placeholders and the user's code."""
