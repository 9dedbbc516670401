"""The Hessian method: one minimum of χ², and uncertainties from how χ² rises around it."""
