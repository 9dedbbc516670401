"""The stage from the network's outputs to the PDF: the preprocessing, and then the sum rules."""

from multiclosure.arrays import FloatArray
from multiclosure.fit import sum_rules
from multiclosure.fit.llvm.jit import Function, Value, add_up
from multiclosure.fit.llvm.memory import Buffer, Link, Memory


class Normalisation:
    """The `pdf` (flavours, nodes) of the `outputs`, given the `weights` (flavours, nodes) of the sum rules."""

    def __init__(self, memory: Memory, weights: FloatArray, outputs: Link) -> None:
        self.outputs = outputs
        self.rules = sum_rules.rules_of(len(weights))
        self.weights = memory.copy(weights)
        self.preprocessing = memory.zeros(*weights.shape)
        """The replica's x^(1−α) (1−x)^β, which Python sets."""
        self.raw = memory.zeros(*weights.shape)
        self.integrals = memory.zeros(len(weights))
        self.factors = memory.zeros(len(weights))
        self.pdf = memory.link(*weights.shape)

    def forward(self, code: Function) -> None:
        """Emit the code that sets `pdf.values`."""
        with code.loop(0, self.raw.size, code.width) as at:
            raw = code.array(self.outputs.values).vector(at) * code.array(self.preprocessing).vector(at)
            code.array(self.raw)[at] = raw
            code.array(self.pdf.values)[at] = raw
        integrated = [flavour for rule in self.rules for flavour in rule.flavours]
        integrals = {flavour: _dot(code, self.raw[flavour], self.weights[flavour]) for flavour in integrated}
        for flavour, factor in sum_rules.normalisations(self.rules, integrals).items():
            code.array(self.integrals)[flavour] = integrals[flavour]
            code.array(self.factors)[flavour] = factor
            for node in range(0, self.raw.shape[1], code.width):
                code.array(self.pdf.values[flavour])[node] = code.array(self.raw[flavour]).vector(node) * factor

    def backward(self, code: Function) -> None:
        """Emit the code that sets `outputs.gradient` from `pdf.gradient`."""
        normalised = [rule.flavour for rule in self.rules]
        integrals = {flavour: code.array(self.integrals)[flavour] for flavour in normalised}
        factors = {flavour: code.array(self.factors)[flavour] for flavour in normalised}
        d_factors = {flavour: _dot(code, self.pdf.gradient[flavour], self.raw[flavour]) for flavour in normalised}
        minus_d_integrals = sum_rules.pull_back(self.rules, d_factors, factors, integrals)
        for flavour in range(len(self.raw)):
            d_pdf = code.array(self.pdf.gradient[flavour])
            weights = code.array(self.weights[flavour])
            preprocessing = code.array(self.preprocessing[flavour])
            d_outputs = code.array(self.outputs.gradient[flavour])
            for at in range(0, self.raw.shape[1], code.width):
                d_raw = d_pdf.vector(at)
                if flavour in factors:
                    d_raw *= factors[flavour]
                if flavour in minus_d_integrals:
                    d_raw -= weights.vector(at) * minus_d_integrals[flavour]
                d_outputs[at] = d_raw * preprocessing.vector(at)


def _dot(code: Function, first: Buffer, second: Buffer) -> Value:
    left = code.array(first)
    right = code.array(second)
    return code.total(add_up([left.vector(at) * right.vector(at) for at in range(0, len(first), code.width)]))
