"""The command's files: text, workbooks and Parquet."""
