"""An exact sampler for a sparse design times Gaussian effects, under any family with a concave log density."""
