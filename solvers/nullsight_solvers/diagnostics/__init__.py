"""What the report says about a result."""
