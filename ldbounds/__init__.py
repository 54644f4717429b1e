"""A referee for convergence bounds of Langevin and stochastic gradient algorithms."""
