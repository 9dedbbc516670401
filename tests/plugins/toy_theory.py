"""A theory source in one file: three experiments measure a straight line."""

import numpy as np

import multiclosure as mc

X = np.linspace(-1, 1, 20)


class Line(mc.Theory):
    name = "line"

    def truth(self):
        return {"offset": 5.0, "slope": 2.0}

    def dataset(self, name):
        forward = np.column_stack([np.ones_like(X), X])
        measured = forward @ [5.0, 2.0] + (name == "b") * 2 * np.cos(np.pi * X)
        return mc.Dataset(
            forward, stat=0.1, systematics={f"bump {name}": 0.5 * np.cos(np.pi * X)}, values=measured, x=X
        )

    def description(self):
        return "The theory is a straight line."
