"""Models whose one linear predictor is a design times coefficients, plus sparse designs times Gaussian effects.

Unlike elsewhere, draws are the first axis here: a few chains make a short axis, which is slow as the last.
"""
