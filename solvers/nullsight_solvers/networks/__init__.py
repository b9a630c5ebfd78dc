"""Neural networks, in one to three spatial dimensions and for any size."""
