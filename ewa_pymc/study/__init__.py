"""Studies that take many fits: over λ and T, over estimators, and over simulations."""
