"""Taking unknowns out of a model exactly, and drawing them afterwards: Gaussian effects, and missing cells."""
