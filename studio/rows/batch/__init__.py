"""One run for each row of a table, with results from which a batch goes on."""
