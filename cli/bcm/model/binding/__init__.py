"""A model with its data: levels, new rows, held-out rows and imputation."""
