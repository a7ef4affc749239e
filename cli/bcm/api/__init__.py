"""The Python interface. Its tables are pandas DataFrames with the columns of the command line's CSV."""
