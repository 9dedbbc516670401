"""Each stage of the kernel by itself, forward and back, against the plain loss. Then the rules that all stages keep."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from fit_checks import HOST, NNPDF40, assert_close, assert_same_tensors, compiled, with_one_penalty

from multiclosure.fit import network
from multiclosure.fit.devices import training_arithmetic
from multiclosure.fit.forms import TRAINING
from multiclosure.fit.llvm.arguments import ArgumentLayout, Arguments
from multiclosure.fit.llvm.chi2 import Chi2
from multiclosure.fit.llvm.descent import Descent
from multiclosure.fit.llvm.forms import Form
from multiclosure.fit.llvm.jit import Function
from multiclosure.fit.llvm.memory import Memory
from multiclosure.fit.llvm.network import Network, WeightLayout
from multiclosure.fit.llvm.normalisation import Normalisation
from multiclosure.fit.llvm.penalties import Penalties
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.plain import PlainLoss, network_outputs

NAN_BYTE = 0xFF


def poison_gaps(memory):
    """Put NaN after every buffer, so that reading there spoils the result and writing there shows."""
    for gap in memory.gaps:
        gap[:] = NAN_BYTE


def assert_gaps_are_untouched(memory):
    assert (np.concatenate(memory.gaps) == NAN_BYTE).all()


def run(machine, memory, *halves):
    """Compile these halves of a stage into one function, and call it."""
    code = Function(machine)
    for emit in halves:
        emit(code)
    poison_gaps(memory)
    code.compile()()
    assert_gaps_are_untouched(memory)


def leaf(array):
    return torch.tensor(array, dtype=torch.float64, requires_grad=True)


def pulled_back(outputs, inputs, d_outputs):
    return torch.autograd.grad(outputs, inputs, torch.tensor(d_outputs, dtype=torch.float64))[0].numpy()


def untrained_pdf(example, memory):
    """Return a link that holds a PDF which breaks positivity."""
    draw = example.draw()
    pdf = memory.link(example.inputs.n_columns)
    pdf.values[:] = NNPDF40.pdfs(example.inputs, [draw], draw.parameters[None])[0]
    return pdf


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("layers", "activation"),
    [((2, 8), "tanh"), ((2, 1, 8), "tanh"), ((2, 33, 7, 16, 8), "tanh"), ((2, 5, 8), "sigmoid"), ((2, 5, 8), "relu")],
    ids=str,
)
def test_the_network(dis, machine, generator, layers, activation):
    architecture = network.Architecture(layers, activation)
    memory = Memory()
    layout = WeightLayout(layers, machine.width)
    weights = memory.link(layout.size)
    stage = Network(memory, architecture, dis.inputs.x, layout, weights, machine.width)
    weights.values[layout.positions] = generator.uniform(-0.3, 0.3, len(layout.positions))
    stage.outputs.gradient[:] = generator.standard_normal(stage.outputs.gradient.shape)
    is_padding = ~np.isin(np.arange(layout.size), layout.positions)
    weights.gradient[is_padding] = 7
    run(machine, memory, stage.forward, stage.backward)

    parameters = leaf(weights.values[layout.positions])
    outputs = network_outputs(architecture, parameters, dis.inputs.x)
    assert_close(stage.outputs.values, outputs.detach().numpy(), 1e-5)
    expected = pulled_back(outputs, parameters, stage.outputs.gradient)
    assert_same_tensors(weights.gradient[layout.positions], expected, layers, 1e-4)
    assert (weights.gradient[is_padding] == 7).all()


def test_the_normalisation(dis, machine, generator):
    draw = dis.draw()
    memory = Memory()
    outputs = memory.link(8, len(dis.inputs.x))
    stage = Normalisation(memory, LossPlan.of(dis.compression, NNPDF40.settings).sum_rule_weights, outputs)
    stage.preprocessing[:] = network.preprocessing(draw.alpha, draw.beta, dis.inputs.x)
    outputs.values[:] = generator.uniform(0.5, 1.5, outputs.values.shape)
    stage.pdf.gradient[:] = generator.standard_normal(outputs.values.shape)
    run(machine, memory, stage.forward, stage.backward)

    inputs = leaf(outputs.values)
    pdf = PlainLoss(dis.inputs, draw, NNPDF40.settings).normalise(inputs)
    assert stage.pdf.values.ravel() == pytest.approx(pdf.detach().numpy(), rel=1e-5)
    for found, expected in zip(outputs.gradient, pulled_back(pdf, inputs, stage.pdf.gradient.ravel()), strict=True):
        assert_close(found, expected, 1e-5)


@pytest.mark.parametrize("name", ["dis", "mixed"])
def test_the_arguments(request, machine, generator, name):
    """The DIS study has a ratio of its own, and the mixed one has fixed-target ratios that are loaded."""
    example = request.getfixturevalue(name)
    inputs = example.inputs
    memory = Memory()
    pdf = memory.link(inputs.n_columns)
    pdf.values[:] = request.getfixturevalue(f"fitted_{name}").replicas[0].pdf
    layout = ArgumentLayout(example.compression, machine.width)
    stage = Arguments(memory, LossPlan.of(example.compression, NNPDF40.settings), layout, pdf, machine.width)
    linearised = np.zeros((2, len(layout.fixed_target_ratios), inputs.n_columns + 1))
    used_columns = [dataset.observable.columns for dataset in layout.fixed_target for _ in dataset.rows]
    for row, columns in enumerate(used_columns):
        linearised[:, row, columns] = generator.random((2, len(columns)))
        linearised[:, row, -1] = generator.random(2)
    stage.load_fixed_target(linearised)
    positions = np.concatenate([np.arange(len(layout.columns)), layout.dis_ratios, layout.fixed_target_ratios])
    stage.u.gradient[positions] = generator.standard_normal(len(positions))
    pdf.gradient[:] = np.nan  # The stage must set all of it.
    run(machine, memory, stage.forward, stage.backward)

    values = leaf(pdf.values)
    dis_ratios = PlainLoss(inputs, example.draw(), NNPDF40.settings).predictions(values)[inputs.ratios]
    numerators, denominators = torch.tensor(linearised) @ torch.cat([values, torch.ones(1)])
    u = torch.cat([values[layout.columns], dis_ratios, numerators / denominators])
    assert len(u) > len(layout.columns)
    assert stage.u.values[positions] == pytest.approx(u.detach().numpy(), rel=1e-4)
    assert not np.delete(stage.u.values, positions).any()
    assert_close(pdf.gradient, pulled_back(u, values, stage.u.gradient[positions]), 1e-4)


def test_the_chi2(machine, generator):
    first_columns = np.r_[0:19, 32:40]
    memory = Memory()
    u = memory.link(48)
    u.values[:] = generator.standard_normal(48)
    stage = Chi2(memory, first_columns, u, machine.width)
    matrix = generator.standard_normal((27, 48)) * (np.arange(48) >= first_columns[:, None])
    form = Form(matrix, generator.standard_normal(48), generator.standard_normal(48), chi2=5.0)
    stage.load(form)
    run(machine, memory, stage.forward_and_backward)

    change = u.values - form.centre
    residuals = matrix @ change
    assert form.at(stage.last_u()) == pytest.approx(residuals @ residuals + 2 * form.tilt @ change + 5, rel=1e-5)
    assert_close(u.gradient, 2 * (residuals @ matrix + form.tilt), 1e-5)
    with pytest.raises(ValueError, match="shape"):
        stage.load(replace(form, matrix=matrix[1:]))


@pytest.mark.parametrize("kind", ["linear", "products", "integrability"])
def test_the_penalties(dis, machine, kind):
    compression = copy.copy(dis.compression)
    compression.inputs = with_one_penalty(dis.inputs, kind)
    memory = Memory()
    pdf = untrained_pdf(dis, memory)
    stage = Penalties(memory, LossPlan.of(compression, NNPDF40.settings), pdf, machine.width)
    run(
        machine,
        memory,
        lambda code: stage.begin_stretch(code, 50),
        stage.forward,
        lambda code: stage.backward(code, 50),
    )

    plain = PlainLoss(compression.inputs, dis.draw(), NNPDF40.settings)
    values = leaf(pdf.values)
    expected = [penalty.item() for penalty in plain.positivity(values, 0)]
    assert stage.of_sets(stage.points[None])[0] == pytest.approx(expected, rel=1e-3, abs=1e-8)
    total = sum(plain.positivity(values, 5000)) + plain.integrability(values, 5000)
    assert_close(pdf.gradient, pulled_back(total, values, 1.0), 1e-4)


@training_arithmetic()
def test_skipping_positivity_points_changes_no_bit(dis):
    """In a stretch of one epoch, every point is computed."""
    kernel = compiled(dis.compression, NNPDF40)
    kernel.load(dis.draw())
    n_skipped = []
    for first in range(0, 3000, 100):
        stretch = kernel.run(first, 100)
        n_skipped.append(np.count_nonzero(kernel.step.penalties.safe_distances > 1))
        if first % 500 == 400:
            with_skipping = kernel.snapshot()
            strayed = kernel.step.penalties.strayed.copy()
            kernel.restore(stretch.state)
            for epoch in range(first, stretch.end):
                kernel.step.advance(epoch, 1)
            assert np.array_equal(kernel.snapshot(), with_skipping)
            kernel.step.penalties.strayed[:] = strayed
    assert np.median(n_skipped) > kernel.step.penalties.n_points / 3


@training_arithmetic()
def test_the_stiff_directions_keep_the_gradient_through_a_stretch(dis):
    """A gradient is measured by how much χ² could gain along it. The error is set against the gradient's change."""
    kernel = compiled(dis.compression, NNPDF40)
    kernel.load(dis.draw())
    exact = kernel.forms.exact[TRAINING]

    def gain(gradient):
        of_linear = np.linalg.lstsq(exact.linear.T.astype(float), gradient[: exact.linear.shape[1]])[0]
        by_z = np.append(of_linear, gradient[exact.ratios])
        return by_z @ np.linalg.solve(dis.compression.gram[np.ix_(exact.used, exact.used)], by_z)

    shares = []
    for first in range(0, 4000, 200):
        form = kernel.run(first, 200).expansion.training
        u = kernel.step.arguments.u.values
        change = exact.expanded(u)[1] - form.tilt
        shares.append(gain(form.matrix @ (u - form.centre) @ form.matrix - change) / gain(change))
    assert np.median(shares) < 0.05  # benchmarks/trainers.py shows that fits are the same at this level


def test_the_descent(machine, generator):
    """Adam's first step is the learning rate times g / (|g| + ε), for the clipped gradient g."""
    layers = 2, 19, 3, 8
    optimiser = replace(NNPDF40.optimiser, name="adam", learning_rate=0.1, epsilon=0.2, clip_norm=1.0)
    memory = Memory()
    layout = WeightLayout(layers, machine.width)
    stage = Descent(memory, layout, optimiser, epochs=100)
    scales = 1e25, 0.01, 1, 100, 0.1, 1e-3  # Some tensors are clipped, and others are not.
    tensors = [
        scale * generator.standard_normal(size) for scale, size in zip(scales, network.sizes(layers), strict=True)
    ]
    stage.weights.gradient[layout.positions] = np.concatenate(tensors)
    run(machine, memory, lambda code: stage.update(code, epoch=0))

    clipped = np.concatenate([tensor / max(np.linalg.norm(tensor), 1) for tensor in tensors])
    assert stage.weights.values[layout.positions] == pytest.approx(-0.1 * clipped / (np.abs(clipped) + 0.2), rel=1e-4)


@pytest.mark.parametrize("name", ["dis", "mixed"])
def test_a_whole_stretch_stays_inside_its_buffers(request, machine, record_every_epoch, name):
    example = request.getfixturevalue(name)
    kernel = compiled(example.compression, NNPDF40, machine)
    memories = [kernel.step.memory] + ([kernel.surrogate.collisions.memory] if kernel.surrogate else [])
    for memory in memories:
        poison_gaps(memory)
    record_every_epoch(kernel)
    kernel.load(example.draw())
    stretch = kernel.run(0, 100)
    assert stretch.candidates.tolist() == list(range(100))
    assert np.isfinite(stretch.chi2_validation).all()
    kernel.run(17_000, 1)
    assert not kernel.has_diverged()
    assert not np.delete(kernel.step.descent.state, kernel.step.weight_layout.positions, axis=1).any()
    for memory in memories:
        assert_gaps_are_untouched(memory)


@pytest.mark.parametrize(("first", "count"), [(-1, 1), (0, -1), (0, 101), (150, 51), (17_000, 2), (17_100, 1)])
def test_epochs_out_of_range_are_refused_before_compiled_code_runs(dis, first, count):
    with pytest.raises(ValueError, match=f"Cannot take {count} steps from epoch {first}"):
        compiled(dis.compression, NNPDF40).step.advance(first, count)


def test_emitting_code_changes_nothing_but_the_function(dis):
    step = compiled(dis.compression, NNPDF40).step
    parts = step, step.descent, step.network, step.normalisation, step.arguments, step.chi2, step.penalties

    def attributes():
        return len(step.memory.gaps), [(name, id(value)) for part in parts for name, value in vars(part).items()]

    def emitted():
        code = Function(HOST, n_arguments=2)
        step.emit(code, *code.arguments)
        return str(code.module)

    before = attributes()
    assert emitted() == emitted()
    assert attributes() == before


def test_mistakes_in_writing_a_function_are_caught():
    code = Function(HOST)
    with pytest.raises(TypeError, match="known only when the function runs"):
        bool(code.scalar(1) < 2)
    for array in np.zeros(4), np.zeros((4, 4), np.float32)[:, 0]:
        with pytest.raises(ValueError, match="contiguous array of float32"):
            code.array(array)
