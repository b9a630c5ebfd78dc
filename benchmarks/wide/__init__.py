"""Every method and operator, through every route, from small inputs to large."""
