"""The algebra of integrating Gaussian effects out of a Gaussian likelihood."""
