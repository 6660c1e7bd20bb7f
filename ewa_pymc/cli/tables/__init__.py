"""Read the command's data files (text, workbooks and Parquet), and write its tables."""
