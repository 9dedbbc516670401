"""One whole epoch as a compiled function: the loss, its gradient, clipping and Nadam."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit import network, schedule, sum_rules
from multiclosure.fit.llvm import matrices, surrogate
from multiclosure.fit.llvm.jit import Array, Function, Machine, Value, Variable
from multiclosure.fit.llvm.layers import Layers
from multiclosure.fit.llvm.matrices import cleaned, padded
from multiclosure.fit.loss import ELU_ALPHA, LossPlan
from multiclosure.fit.settings import Optimiser

NEGLIGIBLE_SLOPE = 1e-5
"""Where a positive point's penalty has less slope than this, single precision would lose it beside that of χ²."""

SHRINK = 2.0**-36
"""An untrained ratio can have a gradient whose square overflows single precision, unless it is scaled first."""


class Step:
    """`advance(first, count)` takes `count` steps from epoch `first`, within one stage of the multipliers.

    χ² is a function of u: the PDF in the columns that the data need, then the ratios. Each epoch that may obey
    positivity leaves a row in `history`: its u, then its positivity points, then its distance from `first`.
    `advance` returns the number of rows.
    """

    def __init__(
        self, plan: LossPlan, architecture: network.Architecture, optimiser: Optimiser, machine: Machine
    ) -> None:
        self.plan, self.optimiser, compression, settings = plan, optimiser, plan.compression, plan.settings
        self.problem = problem = compression.inputs
        self.settings, self.columns = settings, compression.columns
        self.f = f = Function(machine)
        self.nodes, self.layers = len(problem.x), Layers(f, architecture.layers, problem.x, architecture.activation)
        self.positivity = positivity = plan.positivity

        # The surrogate's ratios follow those of DIS. Until it loads them, their tables only say which columns they use.
        used = [
            np.isin(np.arange(problem.tables.shape[1]), each.observable.columns)
            for each in surrogate.divided(problem)
            for _ in each.rows
        ]
        above = np.vstack([problem.tables[problem.ratios], *used])
        # N and D − N, since a deuteron and a proton differ in few flavours.
        self.ratios = cleaned(above), cleaned(np.vstack([problem.denominators, *(2 * each for each in used)]) - above)
        self.products: list[matrices.Product] = []
        self.first_ratio = padded(len(self.columns), f.width)
        self.size = self.first_ratio + padded(len(above), f.width)
        starts = np.concatenate([np.arange(len(compression.linear)), self.first_ratio + np.arange(len(problem.ratios))])
        self.residuals = matrices.Residuals(f, np.arange(self.size) if problem.hadronic else starts, self.size)
        self.history = f.allocate(np.zeros((schedule.RAISE_EVERY, self.size + padded(len(positivity.sets), 16) + 32)))
        self.last_row = f.allocate([0], np.int32)
        self.state = f.allocate(np.zeros((3, self.layers.size)))  # the parameters, and Nadam's m and v
        self.gradient = f.allocate(np.zeros(self.layers.size))
        self.preprocessing = f.allocate(np.zeros(problem.tables.shape[1]))
        # Below this a point fails its set, even if every other point's penalty is as low as it can be.
        allowance = settings.positivity_threshold + len(positivity.sets) * ELU_ALPHA
        self.floor = f.allocate([-allowance / settings.positivity_start])

        self.pdf, self.slope = self._scratch(len(self.preprocessing)), self._scratch(len(self.preprocessing))
        parameters, gradient, (first, count) = f.array(self.state), f.array(self.gradient), f.arguments
        stage, recorded = first / schedule.RAISE_EVERY, Variable(f.constant(0))
        with f.loop(0, count) as step:
            row = f.array(self.history) + recorded.value * self.history.shape[1]
            f.array(self.last_row)[0] = recorded.value
            raw = self.layers.forward(parameters)
            norms, integrals = self._normalise(raw)
            self._chi2(row)
            lowest = self._penalties(row + self.size, stage)
            row[self.history.shape[1] - 1] = f.table(np.arange(schedule.RAISE_EVERY))[step]
            with f.when(lowest > f.array(self.floor)[0]):
                recorded.value += 1
            self._through_normalisation(raw, norms, integrals)
            self.layers.backward(parameters, gradient)
            self._descend(
                parameters, gradient, f.table(schedule.coefficients(optimiser, settings.epochs)) + (first + step) * 3
            )
        self.advance = f.compile(recorded.value)

    def load_quotients(self, quotients: FloatArray) -> None:
        first, (above, below) = len(self.problem.ratios), quotients[..., :-1]
        self.offsets[:, first : first + len(above)] = quotients[..., -1]
        values = np.array([above, below - above])
        for load in self.loaders:
            load(values)

    def _scratch(self, size: int) -> Array:
        return self.f.table(np.zeros(size))

    def _along(self, flavour: int) -> range:
        return range(flavour * self.nodes, (flavour + 1) * self.nodes, self.f.width)

    def _dot(self, a: Array, b: Array, flavour: int) -> Value:
        first, *rest = (a.vector(at) * b.vector(at) for at in self._along(flavour))
        return self.f.total(sum(rest, first))

    def _normalise(self, raw: Array) -> tuple[dict[int, Value], dict[int, Value]]:
        """Multiply `raw` by the preprocessing, and fill `pdf`. Returns the sum rules' factors and integrals."""
        f, factors = self.f, self.f.array(self.preprocessing)
        self.weights = f.table(self.plan.sum_rule_weights)
        with f.loop(0, len(self.preprocessing), f.width) as at:
            self.pdf[at] = raw[at] = raw.vector(at) * factors.vector(at)
        integrals = {k: self._dot(raw, self.weights, k) for rule in sum_rules.RULES for k in rule.flavours}
        norms = sum_rules.normalisations(integrals)
        for flavour, norm in norms.items():
            for node in self._along(flavour):
                self.pdf[node] = raw.vector(node) * norm
        return norms, integrals

    def _through_normalisation(self, raw: Array, norms: dict[int, Value], integrals: dict[int, Value]) -> None:
        factors = self.f.array(self.preprocessing)
        of_integrals = sum_rules.pull_back({k: self._dot(self.slope, raw, k) for k in norms}, norms, integrals)
        for flavour in range(sum_rules.N_FLAVOURS):
            for at in self._along(flavour):
                slope = self.slope.vector(at) * norms.get(flavour, 1)
                if flavour in of_integrals:
                    slope -= self.weights.vector(at) * of_integrals[flavour]
                self.layers.slopes[-1][at] = slope * factors.vector(at)

    def _chi2(self, u: Array) -> None:
        """Fill `u`, and set `slope` to that of the training χ²."""
        f = self.f
        runs = np.split(np.arange(len(self.columns)), np.flatnonzero(np.diff(self.columns) > 1) + 1)
        pieces = [run[k : k + f.width] for run in runs for k in range(0, len(run), f.width)]
        masks = [f.constant([float(lane < len(piece)) for lane in range(f.width)]) for piece in pieces]
        for piece, mask in zip(pieces, masks, strict=True):
            u[piece[0]] = self.pdf.vector(self.columns[piece[0]]) * mask

        count = self.size - self.first_ratio
        self.offsets = f.allocate(
            [np.zeros(count), np.arange(count) >= len(self.ratios[0])]
        )  # 1 keeps the padding from 0/0
        table = np.vstack([np.pad(each, [(0, count - len(each)), (0, 0)]) for each in self.ratios])
        parts, offsets = self._scratch(2 * count), f.array(self.offsets)
        forward = matrices.Product(f, table, self.pdf, parts)
        ratios, of_u = u + self.first_ratio, self._scratch(self.size)
        with f.loop(0, count, f.width) as at:
            parts[at + count] = denominator = parts.vector(at) + parts.vector(at + count) + offsets.vector(at + count)
            ratios[at] = (parts.vector(at) + offsets.vector(at)) / denominator

        self.residuals.write(u, of_u)

        with f.loop(0, count, f.width) as at:
            scaled = 2 * of_u.vector(at + self.first_ratio) / parts.vector(at + count)
            parts[at], parts[at + count] = scaled * (1 - ratios.vector(at)), scaled * ratios.vector(at) * -1
        backward = matrices.Product(f, table.T, parts, self.slope)
        self.products += [forward, backward]
        sources = np.full(table.shape, -1)
        loaded = sources.reshape(2, count, table.shape[1])[:, len(self.problem.ratios) : len(self.ratios[0])]
        loaded[:] = np.arange(loaded.size).reshape(loaded.shape)
        self.loaders = forward.loader(sources), backward.loader(sources.T)
        for piece, mask in zip(pieces, masks, strict=True):
            column = self.columns[piece[0]]
            self.slope[column] = self.slope.vector(column) + of_u.vector(piece[0]) * (2 * mask)

    def _penalties(self, values: Array, stage: Value) -> Value:
        """Fill `values` with the positivity points, add the penalties' slope to `slope`, and give the lowest point."""
        f, positivity = self.f, self.positivity
        linear, products, points = len(positivity.linear), positivity.products.shape[1], len(positivity.sets)
        groups = [positivity.linear, *positivity.products, self.problem.integrability]
        table = cleaned(np.vstack([np.pad(group, [(0, -len(group) % f.width), (0, 0)]) for group in groups]))
        start, apart = padded(linear, f.width), padded(products, f.width)
        integrable = start + apart * len(positivity.products)
        parts, dense = self._scratch(len(table)), f.table(table)
        self.products.append(matrices.Product(f, table, self.pdf, parts))
        with f.loop(0, linear, f.width) as at:
            values[at] = parts.vector(at)
        with f.loop(0, products, f.width) as at:
            total = Variable(f.splat(0))
            with f.loop(at + start, integrable, 2 * apart) as pair:
                total.value += parts.vector(pair) * parts.vector(pair + apart)
            values[at + linear] = total.value

        def add_row(row: Value, factor: Value) -> None:
            with f.loop(0, table.shape[1], f.width) as at:
                self.slope[at] = self.slope.vector(at) + (dense + row * table.shape[1]).vector(at) * factor

        # Few points are negative or near zero, so they are taken one by one.
        strength = positivity.multipliers
        reach = np.log(np.maximum(strength * ELU_ALPHA / NEGLIGIBLE_SLOPE, 1)) / strength
        strengths, reaches = (f.table(each) + stage * points for each in (strength, reach))
        lowest = Variable(f.constant(0.0))
        for is_linear, span in (True, (0, linear)), (False, (linear, points)):
            with f.loop(*span) as k, f.when(values[k] < reaches[k]):
                y, against = values[k], strengths[k] * -1
                lowest.value = f.where(y < lowest.value, y, lowest.value)
                factor = against * f.where(y < 0, 1, ELU_ALPHA * f.call("exp", against * y))
                if is_linear:
                    add_row(k, factor)
                else:
                    with f.loop(k + (start - linear), integrable, 2 * apart) as pair:
                        add_row(pair, factor * parts[pair + apart])
                        add_row(pair + apart, factor * parts[pair])
        multiplier = f.table(self.plan.integrability_multipliers)[stage]
        with f.loop(integrable, integrable + len(self.problem.integrability)) as k:
            add_row(k, 2 * multiplier * multiplier * parts[k])
        return lowest.value

    def _descend(self, parameters: Array, gradient: Array, coefficients: Array) -> None:
        f, limit = self.f, self.optimiser.clip_norm
        m, v = parameters + self.layers.size, parameters + 2 * self.layers.size
        scales = []
        for tensor in self.layers.tensors:
            squares = Variable(f.splat(0))
            with f.loop(tensor.start, tensor.stop, f.width) as at:
                small = gradient.vector(at) * SHRINK
                squares.value += small * small
            norm = f.call("sqrt", f.total(squares.value))
            scales.append(f.where(norm < limit * SHRINK, 1, limit * SHRINK / norm))
        a, b, c = (coefficients[k] for k in range(3))
        for tensor, scale in zip(self.layers.tensors, scales, strict=True):
            with f.loop(tensor.start, tensor.stop, f.width) as at:
                g = gradient.vector(at) * scale
                m[at] = mean = m.vector(at) * self.optimiser.beta1 + g * (1 - self.optimiser.beta1)
                v[at] = square = v.vector(at) * self.optimiser.beta2 + g * g * (1 - self.optimiser.beta2)
                parameters[at] = parameters.vector(at) - (a * mean + b * g) / (
                    c * f.call("sqrt", square) + self.optimiser.epsilon
                )
