"""A terminal playground for backpropagation and gradient descent."""
