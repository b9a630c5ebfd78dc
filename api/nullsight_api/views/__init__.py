"""A result as pictures, for the routes that show it without a download."""
